#!/usr/bin/env bash
# Installs the peers, builds, and runs one benchmark: cost (the default), native, truth, footprint,
# tasks, scale or size.
#
# usage: run.sh [BENCHMARK [ARGUMENT...]]
set -euo pipefail
# shellcheck source=tests/setup.sh
source "$(dirname "$0")/../setup.sh"

benchmark=$root/tests/bench/${1:-cost}.py
if [[ ! -f $benchmark ]]; then
    echo "run.sh: the benchmarks are cost, native, truth, footprint, tasks, scale and size" >&2
    exit 2
fi
install_test_packages
install_test_environment
install_every_python
if [[ $benchmark == */cost.py || $benchmark == */native.py ]]; then
    install_conda peers/conda austin=3.7 py-spy
    install_conda peers/libc sysroot_linux-64=2.39
    make_environment "$cache/peers/pypi" austin-dist
fi
build test
PYTHONPATH=$root/tests isolated "$cache/venv/bin/python" "$benchmark" "${@:2}"
