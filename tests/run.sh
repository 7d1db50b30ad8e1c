#!/usr/bin/env bash
# Installs what is missing, builds, and runs the linters and the tests, under ASan and UBSan.
#
# usage: run.sh                          the gate, which CI runs
#        run.sh --full [AREA]            the wide matrices, of one area or all
#        run.sh [--full AREA] OPTION...  only the tests that these options of pytest select
set -euo pipefail
# shellcheck source=tests/setup.sh
source "$(dirname "$0")/setup.sh"
cd "$root"

areas=(sim native sampling cluster deploy arm64 frameworks reading training replay)
stages=() starts=()
tidy_depth=quick

# stage NAME COMMAND...
stage() {
    say "$1"
    stages+=("$1") starts+=("$SECONDS")
    "${@:2}"
}

finish() {
    local i
    starts+=("$SECONDS")
    for i in "${!stages[@]}"; do
        printf '%5d s  %s\n' $((starts[i + 1] - starts[i])) "${stages[i]}" >&2
    done
    rm -rf "$scratch"
}

# together COMMAND COMMAND: each would leave a core idle for much of its time.
together() {
    { "$1" >&2; } | "$2"
}

install_node_tools() {
    [[ -x $cache/node/node_modules/.bin/tsc ]] ||
        npm install --silent --prefix "$cache/node" typescript@5 prettier@3 speedscope
}

install_tools() {
    install_test_environment
    install_node_tools
    install_pythons 3.9 3.11 3.12 3.14 3.14t
    install_conda s3 seaweedfs
}

build_sanitized() {
    build sanitize
}

prepare() {
    install_test_packages
    install_packages clang-format clang-tidy shellcheck git man-db
    command -v npm >/dev/null || install_packages npm
    together install_tools build_sanitized
}

# sources PATTERN
sources() {
    find agent cmake common coordinator deploy proto python tests -type f -name "$1" -print
}

lint() {
    sources '*.[ch]' | xargs clang-format --dry-run --Werror
    { sources '*.sh' && echo .ci/run; } | xargs shellcheck --external-sources
    ruff check --quiet
    ruff format --quiet --diff
    mypy --no-error-summary
    prettier --log-level warn --print-width 100 --check 'coordinator/web/page/*.js'
    tsc
    python tests/layers.py build-sanitize
    python tests/tidy.py build-sanitize "$cache/tidy" "$tidy_depth"
}

test_in_c() {
    ctest --preset "${1:-sanitize}" --parallel "$(nproc)" | sed '/^ *Start /d; / Passed /d; /^$/d'
}

# Tests spend much of their time waiting. Each worker has namespaces of its own.
run_pytest() {
    local workers=$((2 * $(nproc) + 1))
    python -m pytest --quiet --basetemp "$scratch/t" --dist loadfile --no-loadscope-reorder \
        --tx "$((workers < 16 ? workers : 16))*popen//python=$root/tests/isolated-python.sh" "$@"
}

gate() {
    stage "linters, and the tests in C" together lint test_in_c
    stage "the tests in Python" run_pytest
}

# They take an hour, so one that fails does not keep the rest from being tried.
test_every_area() {
    local area failed=()
    for area in "${areas[@]}"; do
        stage "all of $area" "$root/tests/run.sh" --full "$area" || failed+=("$area")
    done
    ((${#failed[@]} == 0)) || say "these areas failed: ${failed[*]}"
    ((${#failed[@]} == 0))
}

# shellcheck source=tests/full.sh
source tests/full.sh

PATH=$cache/venv/bin:$cache/node/node_modules/.bin:$PATH
scratch=$(mktemp -d /tmp/pc.XXXX) # short, for the sake of Ray's sockets
trap finish EXIT
if [[ ${1:-} == --full && $# -gt 1 && " ${areas[*]} " != *" $2 "* ]]; then
    echo "run.sh: the areas are ${areas[*]}" >&2
    exit 2
fi

stage "tools and the build" prepare
if (($# == 0)); then
    gate
elif [[ $1 != --full ]]; then
    stage "the chosen tests" run_pytest "$@"
elif (($# > 1)); then
    stage "all of $2" test_area "${@:2}"
else
    tidy_depth=deep
    stage "linters, and the tests in C" together lint test_in_c
    test_every_area
fi
