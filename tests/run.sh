#!/usr/bin/env bash
# Installs what is missing, builds, and runs the linters and the tests.
#
# usage: run.sh [--full] [PYTEST ARGUMENT...]
#
# --full adds every interpreter, the slow tests, clang-tidy, and the end-to-end tests under the
# sanitizers. With arguments for pytest, only the end-to-end tests run.
set -euo pipefail
# shellcheck source=tests/setup.sh
source "$(dirname "$0")/setup.sh"
cd "$root"

full=()
if [[ ${1:-} == --full ]]; then
    full=(--full)
    shift
fi

install_node_tools() {
    [[ -x $cache/node/node_modules/.bin/tsc ]] && return
    command -v npm >/dev/null || install_packages npm
    npm install --silent --prefix "$cache/node" typescript@5 prettier@3 speedscope
}

# A kernel that has Yama, to boot under qemu. It is unpacked, never installed.
install_kernel() {
    compgen -G "$cache/kernel/boot/vmlinuz-*" >/dev/null && return
    local package
    package=$(apt-cache depends "linux-image-cloud-$(dpkg --print-architecture)" 2>/dev/null |
        awk '$1 == "Depends:" { print $2; exit }') || true
    [[ -n $package ]] || return 0
    mkdir -p "$cache/kernel"
    (cd "$cache/kernel" && apt-get download -qq "$package" 2>/dev/null &&
        dpkg-deb --fsys-tarfile ./*.deb | tar -x ./boot && rm ./*.deb)
}

install_kubernetes() {
    install_conda kubernetes kubernetes-server kubernetes-client etcd
    [[ -d $cache/kubernetes && ! -f $cache/kubernetes/rayclusters.yaml ]] || return 0
    local module=github.com/ray-project/kuberay/ray-operator@v1.8.0
    (cd "$cache" && go mod download "$module")
    cp "$(go env GOMODCACHE)/$module/config/crd/bases/ray.io_rayclusters.yaml" \
        "$cache/kubernetes/rayclusters.yaml"
}

# sources PATTERN...
sources() {
    find agent cmake common coordinator deploy proto python tests -type f -name "$1" -print
}

lint() {
    say "linting"
    sources '*.[ch]' | xargs clang-format --dry-run --Werror
    { sources '*.sh' && echo .ci/run; } | xargs shellcheck --external-sources
    ruff check --quiet
    ruff format --quiet --diff
    mypy --no-error-summary
    prettier --log-level warn --print-width 100 --check 'coordinator/export/page/*.js'
    tsc
}

tidy() {
    say "running clang-tidy"
    sources '*.c' | grep -v -e tests/targets/ -e /layouts/ |
        xargs -P "$(nproc)" -n 8 clang-tidy --quiet -p build 2> >(grep -v 'warnings generated' >&2)
}

# These are built against Python's own headers, and get warnings as errors where they are built.
tidy_probes() {
    local file include nvml
    include=$(python -c 'import sysconfig; print(sysconfig.get_path("include"))')
    nvml=$(dirname "$(find "$cache/venv" -name nvml.h)")
    for file in tests/targets/*.c agent/cpython/layouts/*.c; do
        clang-tidy --quiet "$file" -- -D_GNU_SOURCE -DVERSION=0 -DFORBIDDEN=0 \
            -isystem "$include" -isystem "$nvml" 2>/dev/null
    done
}

# Most tests mostly wait. Each of pytest's workers has namespaces of its own.
side_by_side() {
    "${pytest[@]}" --dist loadfile --tx "2*popen//python=$root/tests/isolated-python.sh" "$@"
}

# end_to_end MARKS [PYTEST ARGUMENT...]
end_to_end() {
    side_by_side -m "($1) and not (alone or sampling_statistics)" "${@:2}"
    isolated "${pytest[@]}" -m "($1) and (alone or sampling_statistics)" "${@:2}"
}

build_packages() {
    if ! command -v micromamba >/dev/null; then
        say "there is no micromamba, so the tests of packages will be skipped"
        return
    fi
    rm -rf "$cache/dist"
    deploy/package.sh "$cache/dist"
    say "building a wheel from git"
    pip wheel --quiet --disable-pip-version-check --wheel-dir "$cache/dist/from-git" "git+file://$root"
}

test_portable_build() {
    [[ -d build-portable ]] || return 0
    say "the link and uploads, on the portable build's nng 1.11 and libcurl 8"
    TEST_BIN=$root/build-portable/bin end_to_end 'not full' \
        tests/e2e/test_{link,security,faults,upload}.py \
        tests/e2e/test_page.py::test_view_answers_only_its_own_address
}

install_environments() {
    install_test_environment
    install_conda s3 seaweedfs
    if ((${#full[@]})); then
        install_every_python
        install_dask_of_2023
        install_bare_environment
        install_conda mongodb mongodb
        install_kubernetes
        make_environment "$cache/demo" dask distributed
    else
        install_pythons 3.9 3.11 3.12 3.14 3.14t
    fi
}

build_and_tidy() {
    build test
    ((${#chosen[@]} == 0)) || return 0
    build sanitize
    ((${#full[@]} == 0)) || tidy
}

test_units() {
    ctest --preset test --parallel "$(nproc)"
    ctest --preset sanitize --parallel "$(nproc)"
}

lint_and_package() {
    lint
    ((${#full[@]})) || return 0
    tidy_probes
    build_packages
}

# together COMMAND COMMAND: each would leave a core idle for much of its time.
together() {
    { "$1" >&2; } | "$2"
}

chosen=("$@")
install_test_packages
install_packages clang-format shellcheck git man-db
install_node_tools
if ((${#full[@]})); then
    install_packages clang-tidy qemu-system-x86 busybox-static munge slurmctld slurmd slurm-client systemd
    command -v go >/dev/null || install_packages golang-go
    install_kernel
fi
together install_environments build_and_tidy
PATH=$cache/venv/bin:$cache/node/node_modules/.bin:$PATH
scratch=$(mktemp -d /tmp/pc.XXXX) # short, for the sake of Ray's sockets
trap 'rm -rf "$scratch"' EXIT
pytest=(python -m pytest --quiet --basetemp "$scratch/t")

if ((${#chosen[@]})); then
    isolated "${pytest[@]}" "${full[@]}" "${chosen[@]}"
    exit
fi
together lint_and_package test_units

say "end-to-end tests, under ASan and UBSan"
if ((${#full[@]})); then
    TEST_BIN=$root/build-sanitize/bin end_to_end 'not (sampling_statistics or full)'
    say "end-to-end tests that measure, are slow, or are of the other interpreters"
    end_to_end 'sampling_statistics or full' --full
    test_portable_build
else
    TEST_BIN=$root/build-sanitize/bin end_to_end 'not full' tests/e2e/test_{hostile_memory,link,dump}.py
    say "end-to-end tests"
    end_to_end 'not full'
fi
