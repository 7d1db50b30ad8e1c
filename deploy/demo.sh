#!/usr/bin/env bash
# Builds profcoord, and profiles a small Dask job on three "nodes" of this machine.
set -euo pipefail
# shellcheck source=deploy/setup.sh
source "$(dirname "$0")/setup.sh"

build release
make_environment "$cache/demo" dask distributed
PATH=$root/build/bin:$cache/demo/bin:$PATH

run=${1:-profcoord-$(date +%Y%m%d-%H%M%S)}
scratch=$(mktemp -d)
started=()
clean_up() {
    local status=$?
    kill "${started[@]}" 2>/dev/null || true
    wait
    ((status == 0)) || tail -n 15 "$scratch"/*.log >&2
    rm -rf "$scratch"
}
trap clean_up EXIT

# start NAME COMMAND...
start() {
    "${@:2}" >"$scratch/$1.log" 2>&1 &
    started+=($!)
}

# Each agent starts its node's part of Dask, because Ubuntu lets a user read only descendants. With
# CAP_SYS_PTRACE an agent reads processes that are running already: see bootstrap.sh.
start_node() {
    start "$1" profagent --node "$1" --gpus 0 -- "${@:2}" --host 127.0.0.1 --no-dashboard \
        --dashboard-address 127.0.0.1:0 --scheduler-file "$scratch/scheduler.json"
}

say "starting a coordinator, a Dask scheduler and three workers"
PROFCOORD_TOKEN=$(profctl token --token-file "$scratch/token")
export PROFCOORD_TOKEN PROFCOORD_COORDINATOR=ipc://$scratch/socket DASK_TEMPORARY_DIRECTORY=$scratch
export PYTHONPATH=$root/deploy PYTHONDONTWRITEBYTECODE=1
start coordinator profcoord --listen "$PROFCOORD_COORDINATOR" --out "$run" --paused
start_node head dask scheduler --port 0
for node in node1 node2 node3; do
    start_node "$node" dask worker --nthreads 1
done
python "$root/deploy/demo_job.py" "$scratch/scheduler.json" wait

say "running the job"
profctl resume
python "$root/deploy/demo_job.py" "$scratch/scheduler.json" run
profctl status
timeline=$(profctl stop)

echo
profctl report "$run" --top 8
echo
echo "The merged timeline: ${timeline#*:}"
echo "The report, for a browser: $(dirname "${timeline#*:}")/report.html"
