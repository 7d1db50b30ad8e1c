#!/usr/bin/env bash
# Starts profagent on this node, in the background, and returns.
set -euo pipefail

usage() {
    cat <<'END'
Usage: bootstrap.sh HEAD [--agent PATH|URL] [--sha256 SUM] [AGENT OPTION]...

Starts profagent for the coordinator at HEAD (host or host:port), and returns.

  --agent PATH|URL  the profagent to run (default: $PROFCOORD_AGENT, or the one installed)
  --sha256 SUM      what it must hash to

Other options go to profagent; see 'profagent --help'. The token comes from PROFCOORD_TOKEN,
--token-file FILE, or ~/.config/profcoord/token.
END
}

# fail STATUS MESSAGE
fail() {
    echo "bootstrap.sh: $2" >&2
    exit "$1"
}

head='' agent=${PROFCOORD_AGENT:-} sum='' options=()
while (($#)); do
    case $1 in
    -h | --help) usage && exit ;;
    --agent=* | --sha256=*) set -- "" "${1%%=*}" "${1#*=}" "${@:2}" ;;
    --agent | --sha256)
        (($# > 1)) || fail 2 "$1 needs a value"
        if [[ $1 == --agent ]]; then agent=$2; else sum=$2; fi
        shift
        ;;
    *) if [[ -z $head && $1 != -* && ${#options[@]} == 0 ]]; then head=$1; else options+=("$1"); fi ;;
    esac
    shift
done
[[ -n $head ]] || fail 2 "the coordinator's address must come first; see 'bootstrap.sh --help'"

umask 077
state=${XDG_STATE_HOME:-${HOME:-/var/lib}/.local/state}/profcoord
mkdir -p "$state"

if [[ $agent == *://* ]]; then
    download=$(mktemp "$state/download.XXXXXX")
    trap 'rm -f "$download"' EXIT
    curl --fail --silent --show-error --location --max-time 120 --output "$download" "$agent" ||
        fail 1 "cannot download the agent"
    agent=$download
elif [[ -z $agent ]]; then
    # Installed, this script is in share/profcoord; in a checkout, in deploy.
    here=$(dirname "$0")
    agent=$(PATH=$PATH:$here/../../bin:$here/../build/bin command -v profagent) ||
        fail 1 "profagent is not installed; give its path or URL with --agent"
fi
[[ -f $agent ]] || fail 1 "there is no agent at $agent"
[[ -z $sum ]] || sha256sum --check --status <<<"${sum//[[:space:]]/}  $agent" ||
    fail 1 "the agent does not have the SHA-256 that --sha256 gives"
if [[ -n ${download:-} ]]; then
    agent=$state/profagent
    chmod 700 "$download"
    mv "$download" "$agent"
fi

command=("$(realpath "$agent")" --coordinator "$head" "${options[@]}")
"${command[0]}" --version >/dev/null || fail 1 "$agent does not run on this machine"
# An agent that cannot read everything is still started: a job may open itself to it, and a node's
# start-up should not fail for a profiler's sake.
status=0
"${command[@]}" --check || status=$?
((status != 2)) || exit 2

name=agent-$(printf '%s\n' "$HOSTNAME" "${PROFCOORD_NODE:-}" "${command[@]:1}" | sha256sum | cut -c 1-8)
exec 9>"$state/$name.lock"
if ! flock --nonblock 9; then
    echo "profagent is running already; its log is $state/$name.log"
    exit
fi
setsid "${command[@]}" </dev/null >"$state/$name.log" 2>&1 &
pid=$!
sleep 0.3
cat "$state/$name.log" >&2
kill -0 "$pid" 2>/dev/null || wait "$pid" || fail 1 "profagent did not start"
echo "profagent is running as pid $pid; its log is $state/$name.log"
