# shellcheck shell=bash
# What the tests and the benchmarks share. Source it.

# shellcheck source=deploy/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/../deploy/setup.sh"

# install_pythons VERSION...
install_pythons() {
    local version
    for version in "$@"; do
        if [[ $version == *t ]]; then
            install_conda "pythons/$version" "python=${version%t}" python-freethreading
        else
            install_conda "pythons/$version" "python=$version"
        fi
    done
}

install_every_python() {
    install_pythons 3.8 3.9 3.10 3.11 3.12 3.13 3.13t 3.14 3.14t 3.15
}

install_dask_of_2023() {
    make_environment "$cache/dask-2023" dask==2023.5.0 distributed==2023.5.0
}

# The newest Python that py-spy reads, with the libraries of real jobs.
install_real_jobs() {
    install_conda jobs python=3.13 pytorch-cpu aiohttp dask ray-core
    make_environment "$cache/pyperformance" pyperformance
}

# PyPI's PyTorch would bring gigabytes of CUDA.
install_training() {
    install_conda training python=3.13 pytorch-cpu pip
    [[ ! -d $cache/training || -x $cache/training/bin/accelerate ]] ||
        "$cache/training/bin/pip" install --quiet --root-user-action ignore accelerate jax \
            lightning 'ray[train]' transformers
}

install_services() {
    install_packages redis-server default-jre-headless
    make_environment "$cache/services" celery dask distributed django fastapi flask gunicorn ipykernel \
        joblib nbclient pandas pyarrow pyspark pyuwsgi 'ray[data,serve,train,tune]' redis uvicorn
    make_environment "$cache/airflow" apache-airflow
}

# What a container has, before Metaflow's code package arrives.
install_bare_environment() {
    make_environment "$cache/bare" boto3 requests
}

install_test_packages() {
    install_build_packages
    install_packages libcmocka-dev python3-dev python3-venv libexpat1-dev binutils curl \
        iproute2 util-linux openssl chromium-headless-shell fonts-dejavu-core
}

install_test_environment() {
    local wanted
    mapfile -t wanted <"$root/tests/requirements.txt"
    make_environment "$cache/venv" "${wanted[@]}"
}

# Runs a command where the only network is loopback and the only processes are its own. Ray would
# otherwise look for a cloud to report to.
isolated() {
    local enter=(unshare --net --pid --fork --mount-proc --kill-child)
    ((EUID == 0)) || enter+=(--map-root-user)
    if "${enter[@]}" true 2>/dev/null; then
        # The shell stays, as the namespace's first process, to reap orphans.
        # shellcheck disable=SC2016
        TEST_ISOLATED=1 PATH=$PATH:/usr/sbin:/sbin "${enter[@]}" \
            bash -c 'ip link set lo up && "$@"; exit $?' - "$@"
    else
        say "this user may not make namespaces, so the tests that need them will be skipped"
        "$@"
    fi
}
