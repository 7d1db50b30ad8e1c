#!/usr/bin/env bash
# Installs the peers, builds, and runs one benchmark. docs/figures.md describes them.
#
# usage: run.sh [BENCHMARK [ARGUMENT...]]    (default: cost)
set -euo pipefail
# shellcheck source=tests/setup.sh
source "$(dirname "$0")/../setup.sh"

# The last release that wrote format 1.
build_baseline() {
    local commit=4876a60
    export BASELINE_BUILD=$cache/baseline-$commit/build
    [[ ! -x $BASELINE_BUILD/bin/profctl ]] || return 0
    mkdir -p "$BASELINE_BUILD"
    git -C "$root" archive "$commit" | tar -x -C "$BASELINE_BUILD/.."
    cmake -G Ninja -S "$BASELINE_BUILD/.." -B "$BASELINE_BUILD" -DPROFCOORD_TESTS=ON >/dev/null
    cmake --build "$BASELINE_BUILD" --target generate swarm profcoord profctl >/dev/null
}

benchmarks=(cost native truth programs shares findings scoreboard footprint tasks training heap scale size service soak)
benchmark=${1:-cost}
if [[ " ${benchmarks[*]} " != *" $benchmark "* ]]; then
    echo "run.sh: the benchmarks are ${benchmarks[*]}" >&2
    exit 2
fi
install_test_packages
install_packages time
install_test_environment
install_every_python
if [[ $benchmark == cost || $benchmark == native ]]; then
    install_conda peers/conda austin=3.7 py-spy
    install_conda peers/libc "sysroot_linux-$(uname -m | sed s/x86_//)=2.39"
    make_environment "$cache/peers/pypi" austin-dist
fi
if [[ $benchmark =~ ^(cost|programs|footprint)$ ]]; then
    install_real_jobs
fi
if [[ $benchmark =~ ^(findings|heap|scoreboard|training)$ ]]; then
    install_training
fi
if [[ $benchmark == size ]]; then
    build_baseline
fi
build test

export TEST_BIN=$root/build/bin PYTHONPATH=$root/tests
scratch=$(mktemp -d /tmp/pc.XXXX) # short, for the sake of Ray's sockets
trap 'rm -rf "$scratch"' EXIT
pytest=(-m pytest --quiet --basetemp "$scratch/t")
cd "$root"
case $benchmark in
shares | training | heap)
    isolated "$cache/venv/bin/python" "${pytest[@]}" "tests/bench/$benchmark.py" "${@:2}"
    ;;
findings)
    # Recordings may be saved, and must not name this machine or its paths.
    # shellcheck disable=SC2016
    isolated unshare --uts bash -ec 'hostname node; mount -t tmpfs none /mnt; mkdir -p /mnt/{env,job,profcoord/training}
        mount --bind "$0/../training" /mnt/profcoord/training; export XDG_CACHE_HOME=/mnt
        mount --bind "$0" /mnt/env; mount --bind . /mnt/job; cd /mnt/job
        TEST_BIN=$PWD/build/bin PYTHONPATH= exec /mnt/env/bin/python "$@"' \
        "$cache/venv" "${pytest[@]}" tests/reading tests/training/test_recorded.py --live "${@:2}"
    ;;
scoreboard)
    install_services
    "$cache/venv/bin/python" tests/bench/scoreboard.py --install "${@:2}"
    isolated "$cache/venv/bin/python" tests/bench/scoreboard.py "${@:2}"
    ;;
*) isolated "$cache/venv/bin/python" "tests/bench/$benchmark.py" "${@:2}" ;;
esac
