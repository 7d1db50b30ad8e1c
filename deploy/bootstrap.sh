#!/usr/bin/env bash
# Starts profagent on this node, in the background, and returns.
set -euo pipefail

usage() {
    cat <<'END'
Usage: bootstrap.sh HEAD [--agent PATH|URL] [--sha256 SUM]... [--strict] [AGENT OPTION]...

Starts profagent for the coordinator at HEAD (host or host:port), and returns.

  --agent PATH|URL  profagent or its tarball (default: $PROFCOORD_AGENT, or the one installed)
                    {machine} in it stands for this node's architecture: x86_64 or aarch64
                    of a folder, it takes the newest tarball for that architecture
  --sha256 SUM      what that must hash to; give one for each architecture
  --strict          exit with 1 or 2 after a failure, and not with 0 for the boot's sake

Other options go to profagent; see 'profagent --help'. The token comes from PROFCOORD_TOKEN,
--token-file FILE, or ~/.config/profcoord/token.
END
}

# fail STATUS MESSAGE
fail() {
    echo "bootstrap.sh: $2" >&2
    exit "$1"
}

conclude() {
    local status=$?
    rm -rf "$scratch" || true
    ((status == 0)) || $is_strict || echo "bootstrap.sh: this node goes on without an agent" >&2
    $is_strict || exit 0
}

find_agent() {
    local machine folder digest
    machine=$(uname -m)
    agent=${agent//'{machine}'/$machine}
    if [[ $agent == *://* ]]; then
        curl --fail --silent --show-error --location --connect-timeout 10 --max-time 60 \
            --output "$scratch/profagent" "$agent" || fail 1 "cannot download the agent"
        agent=$scratch/profagent
        chmod 700 "$agent"
    elif [[ -d $agent ]]; then
        folder=$agent
        agent=$(printf '%s\n' "$folder"/profagent-*-"$machine".tar.gz | sort -V | tail -n 1)
        [[ -f $agent ]] || fail 1 "$folder has no profagent-*-$machine.tar.gz"
    elif [[ -z $agent ]]; then
        # Installed, this script is in share/profcoord; in a checkout, in deploy.
        local here
        here=$(dirname "$0")
        agent=$(PATH=$PATH:$here/../../bin:$here/../build/bin command -v profagent) ||
            fail 1 "profagent is not installed; give its path or URL with --agent"
    fi
    [[ -f $agent ]] || fail 1 "there is no agent at $agent"
    digest=$(sha256sum <"$agent")
    [[ -z $sums || "${sums,,} " == *" ${digest%% *} "* ]] ||
        fail 1 "the agent does not have the SHA-256 that --sha256 gives"
    if tar -xzf "$agent" -C "$scratch" --strip-components 1 2>/dev/null; then
        agent=$scratch/bin/profagent
    fi
    agent=$(realpath "$agent")
    "$agent" --version >/dev/null ||
        fail 1 "that agent does not run on this machine, which needs a build for $machine"
}

head='' agent=${PROFCOORD_AGENT:-} sums='' options=() is_strict=false scratch=''
[[ " $* " != *" --strict "* ]] || is_strict=true
trap conclude EXIT
while (($#)); do
    case $1 in
    -h | --help) usage && exit ;;
    --strict) ;;
    --agent=* | --sha256=*) set -- "" "${1%%=*}" "${1#*=}" "${@:2}" ;;
    --agent | --sha256)
        (($# > 1)) || fail 2 "$1 needs a value"
        if [[ $1 == --agent ]]; then agent=$2; else sums+=${2:+ ${2//[[:space:]]/}}; fi
        shift
        ;;
    *) if [[ -z $head && $1 != -* && ${#options[@]} == 0 ]]; then head=$1; else options+=("$1"); fi ;;
    esac
    shift
done
[[ -n $head ]] || fail 2 "the coordinator's address must come first; see 'bootstrap.sh --help'"
options=(--coordinator "$head" "${options[@]}")

umask 077
state=${XDG_STATE_HOME:-${HOME:-/var/lib}/.local/state}/profcoord
mkdir -p "$state"
# Nodes may share a home.
name=$state/agent-$(printf '%s\n' "$HOSTNAME" "${PROFCOORD_NODE:-}" "${options[@]}" | sha256sum | cut -c 1-8)
command -v flock >/dev/null || fail 1 "this needs flock, from util-linux"
exec 9>"$name.lock"
if ! flock --nonblock 9; then
    echo "profagent is running already; its log is $name.log"
    exit
fi
scratch=$name
rm -rf "$scratch" && mkdir "$scratch"
find_agent

# An agent that cannot read everything is still started: a job may open itself to it.
status=0
"$agent" "${options[@]}" --check || status=$?
((status != 2)) || exit 2

setsid "$agent" "${options[@]}" </dev/null >"$name.log" 2>&1 &
pid=$!
sleep 0.3
cat "$name.log" >&2
kill -0 "$pid" 2>/dev/null || wait "$pid" || fail 1 "profagent did not start"
scratch=''
echo "profagent is running as pid $pid; its log is $name.log"
