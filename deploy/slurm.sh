#!/usr/bin/env bash
# srun, with a coordinator here and an agent around each task. It is installed as profcoord-srun.
set -uo pipefail

usage() {
    cat <<'END'
Usage: profcoord-srun [PROFCOORD OPTION]... -- [SRUN OPTION]... COMMAND...

Runs COMMAND as srun does, profiles its tasks, and exits with its status. The run goes to
profcoord-JOB unless --out says. Write each option of srun as one word: --ntasks=4 or -n4.
In a batch script, put 'trap : TERM' before it, so that it can finish the run at the time limit.
END
}

warn() {
    echo "profcoord-srun: $*" >&2
}

# As its parent, the agent may read the task under Yama too, and reads no other job.
be_task() {
    local node=${SLURMD_NODENAME:-$HOSTNAME}
    [[ ${SLURM_GTIDS:-} != *,* ]] || node+=.$SLURM_LOCALID
    local agent=("${programs}profagent" --coordinator "$1" --node "$node" --once --quiet --no-forwarding)
    shift
    # With --check it only tests its settings, and 1 is no more than Yama.
    "${agent[@]}" --check 2>/dev/null
    (($? > 1)) || exec "${agent[@]}" -- "$@"
    warn "profagent does not run on $node, and the task goes on without it"
    exec "$@"
}

# Sets `coordinator` and `address`.
start_coordinator() {
    PROFCOORD_TOKEN=$("${programs}profctl" token) || return
    export PROFCOORD_TOKEN
    local out=profcoord-${SLURM_JOB_ID:-$$}${SLURM_RESTART_COUNT:+.$SLURM_RESTART_COUNT} number=1
    while [[ -e $out ]]; do out=${out%+*}+$((++number)); done
    # Ctrl-C and these signals are meant for the job.
    (
        trap '' HUP USR1 USR2
        export PROFCOORD_OUT=${PROFCOORD_OUT:-$out} PROFCOORD_LISTEN=${PROFCOORD_LISTEN:-*:0}
        exec setsid "${programs}profcoord" "$@" >"$log" 2>&1 </dev/null
    ) &
    coordinator=$!
    for _ in {1..200}; do
        address=$(sed -n 's/.*profctl stop --coordinator //p' "$log")
        [[ -z $address ]] || return 0
        kill -0 "$coordinator" 2>/dev/null || break
        sleep 0.05
    done
    kill "$coordinator" 2>/dev/null
    return 1
}

self=$(realpath "$0") programs=''
[[ ! -x ${self%/*}/profagent ]] || programs=${self%/*}/
[[ ${1:-} != --task ]] || be_task "${@:2}"
[[ ${1:-} != --help && ${1:-} != -h ]] || { usage && exit; }

ours=() theirs=()
while (($#)) && [[ $1 != -- ]]; do ours+=("$1") && shift; done
shift
while [[ ${1:-} == -* ]]; do theirs+=("$1") && shift; done
if (($# == 0)) || [[ ${theirs[*]: -1} == -* && $1 =~ ^[0-9]+$ ]]; then
    usage >&2
    exit 2
fi

log=$(mktemp) || exec srun "${theirs[@]}" "$@"
if ! start_coordinator "${ours[@]}"; then
    cat "$log" >&2
    rm -f "$log"
    warn "the job goes on without a profile"
    exec srun "${theirs[@]}" "$@"
fi
warn "recording; from here, 'profctl top --coordinator $address' shows the job"

# Slurm sends SIGTERM to all at the time limit, and leaves them KillWait to finish.
trap : INT TERM HUP USR1 USR2
srun "${theirs[@]}" "$self" --task "$address" "$@"
status=$?
kill "$coordinator" 2>/dev/null
while kill -0 "$coordinator" 2>/dev/null; do wait "$coordinator"; done
sed '1,/profctl stop --coordinator/d; /^profcoord: node /d' "$log" >&2
rm -f "$log"
exit "$status"
