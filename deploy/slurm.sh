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
    local agent=("${programs}profagent" --coordinator "$1" --node "$node" --once --quiet)
    shift
    # With --check it only tests its settings, and 1 is no more than Yama.
    "${agent[@]}" --check 2>/dev/null
    (($? > 1)) || exec "${agent[@]}" -- "$@"
    warn "profagent does not run on $node, and the task goes on without it"
    exec "$@"
}

# be_srun COUNT SRUN_OPTION... COMMAND...: under the coordinator, or else in its place.
be_srun() {
    local address=${PROFCOORD_COORDINATOR:-}
    unset PROFCOORD_COORDINATOR
    exec srun "${@:2:$1}" ${address:+"$self" --task "$address"} "${@:$1+2}"
}

self=$(realpath "$0") programs=''
[[ ! -x ${self%/*}/profagent ]] || programs=${self%/*}/
[[ ${1:-} != --task ]] || be_task "${@:2}"
[[ ${1:-} != --srun ]] || be_srun "${@:2}"
[[ ${1:-} != --help && ${1:-} != -h ]] || { usage && exit; }

ours=() theirs=()
while (($#)) && [[ $1 != -- ]]; do ours+=("$1") && shift; done
shift
while [[ ${1:-} == -* ]]; do theirs+=("$1") && shift; done
if (($# == 0)) || [[ ${theirs[*]: -1} == -* && $1 =~ ^[0-9]+$ ]]; then
    usage >&2
    exit 2
fi

out=profcoord-${SLURM_JOB_ID:-$$}${SLURM_RESTART_COUNT:+.$SLURM_RESTART_COUNT} number=1
while [[ -e $out ]]; do out=${out%+*}+$((++number)); done
coordinator=("${programs}profcoord" --out "${PROFCOORD_OUT:-$out}" --listen "${PROFCOORD_LISTEN:-*:0}")
coordinator+=("${ours[@]}")
# With --version it only reads its options.
if ! "${coordinator[@]}" --version >/dev/null || ! token=$("${programs}profctl" token); then
    warn "the job goes on without a profile"
    exec srun "${theirs[@]}" "$@"
fi
unset PROFCOORD_COORDINATOR
PROFCOORD_TOKEN=$token exec "${coordinator[@]}" -- "$self" --srun "${#theirs[@]}" "${theirs[@]}" "$@"
