# shellcheck shell=bash
# The areas of `run.sh --full`, and what each needs beyond the gate's tools.
# shellcheck disable=SC2154 # run.sh sources this

# shellcheck source=tests/setup/arm64.sh
source "$root/tests/setup/arm64.sh"
# shellcheck source=tests/setup/containers.sh
source "$root/tests/setup/containers.sh"
# shellcheck source=tests/setup/systems.sh
source "$root/tests/setup/systems.sh"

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

install_go() {
    command -v go >/dev/null || install_packages golang-go
}

# The OpenTelemetry collector's receiver, whose modules must all be of one release.
install_otlp_receiver() {
    local folder=$cache/otlp-receiver source=$root/tests/tools/otlp_receiver/main.go
    [[ -x $folder/bin/otlp-receiver ]] && cmp -s "$source" "$folder/main.go" && return
    say "building OpenTelemetry's receiver"
    install_go
    rm -rf "$folder"
    install -D -m 644 "$source" "$folder/main.go"
    (cd "$folder" && go mod init otlp-receiver &&
        go get go.opentelemetry.io/collector/receiver/{otlpreceiver,receivertest}@v0.165.0 &&
        go build -mod=mod -o bin/otlp-receiver)
}

install_kubernetes() {
    install_conda kubernetes kubernetes-server kubernetes-client etcd
    [[ -d $cache/kubernetes && ! -f $cache/kubernetes/rayclusters.yaml ]] || return 0
    local module=github.com/ray-project/kuberay/ray-operator@v1.8.0
    install_go
    (cd "$cache" && go mod download "$module")
    cp "$(go env GOMODCACHE)/$module/config/crd/bases/ray.io_rayclusters.yaml" \
        "$cache/kubernetes/rayclusters.yaml"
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
    TEST_BIN=$root/build-portable/bin run_pytest tests/cluster/test_{link,security,faults}.py \
        tests/deploy/test_upload.py tests/reading/test_page_server.py::test_view_answers_only_its_own_address
}

# test_area AREA [PYTEST OPTION...]
test_area() {
    local options=()
    case $1 in
    sim)
        build test
        test_in_c test
        return
        ;;
    arm64) # in one process, so that each kernel boots once
        install_every_python
        install_arm64_guest
        build_for_arm64
        isolated python -m pytest --quiet --basetemp "$scratch/t" --full tests/arm64 "${@:2}"
        return
        ;;
    replay | sampling | native)
        install_every_python
        [[ $1 != sampling ]] || install_other_pythons
        options=(--dist worksteal) # they share no costly fixture
        ;;
    cluster)
        install_packages prometheus
        install_otlp_receiver
        ;;
    reading)
        install_go
        install_packages firefox-esr
        make_environment "$cache/mcp" mcp
        ;;
    frameworks)
        install_every_python
        install_packages munge slurmctld slurmd slurm-client
        install_dask_of_2023
        install_services
        install_real_jobs
        install_training
        install_conda mongodb mongodb
        build test
        ;;
    training) install_training ;;
    deploy)
        install_every_python
        install_packages "qemu-system-$(uname -m | sed 's/x86_64/x86/; s/aarch64/arm/')" \
            busybox-static systemd
        install_kernel
        install_old_kernel
        install_kubernetes
        install_containers
        install_bare_environment
        make_environment "$cache/demo" dask distributed
        build test
        build_packages
        ;;
    esac
    run_pytest --full "tests/$1" "${options[@]}" "${@:2}"
    [[ $1 != deploy || $# -gt 1 ]] || test_portable_build
}
