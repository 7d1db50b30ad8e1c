# shellcheck shell=bash
# What the scripts here and the tests' share: installing what is missing. Source it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck disable=SC2034 # for the scripts that source this
cache=${XDG_CACHE_HOME:-$HOME/.cache}/profcoord

say() {
    printf '== %s\n' "$*" >&2
}

# install_packages NAME...
install_packages() {
    local name missing=() as_root=()
    if ! command -v apt-get >/dev/null; then
        say "this is not Debian or Ubuntu, so it must already have its own versions of: $*"
        return
    fi
    for name in "$@"; do
        dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null | grep -qx installed ||
            missing+=("$name")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || as_root=(sudo)
    say "installing ${missing[*]}"
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

without_progress() {
    sed '/^\[[0-9]*\/[0-9]*\]/d; /^ninja: no work/d'
}

install_build_packages() {
    install_packages gcc g++ libc6-dev cmake ninja-build pkg-config protobuf-c-compiler python3-venv \
        libcjson-dev libcurl4-openssl-dev libelf-dev libnng-dev libprotobuf-c-dev libsodium-dev \
        libsqlite3-dev libunwind-dev libuv1-dev libzstd-dev zlib1g-dev
}

# build PRESET
build() {
    install_build_packages
    say "building ($1)"
    (cd "$root" && cmake --preset "$1" --log-level=WARNING >/dev/null && cmake --build --preset "$1" |
        without_progress)
}

# install_conda FOLDER PACKAGE...
install_conda() {
    [[ -f $cache/$1/installed ]] && return
    if ! command -v micromamba >/dev/null; then
        say "there is no micromamba, so what needs ${*:2} will be skipped"
        return
    fi
    say "installing ${*:2}"
    rm -rf "${cache:?}/$1"
    micromamba create --quiet --yes --prefix "$cache/$1" --channel conda-forge "${@:2}"
    touch "$cache/$1/installed"
}

# make_environment FOLDER PIP_ARGUMENT...
make_environment() {
    local folder=$1
    shift
    [[ -f $folder/installed && $(<"$folder/installed") == "$*" ]] && return
    say "installing $*"
    # The system's Python is the one that python3-venv serves.
    "$(command -v /usr/bin/python3 || command -v python3)" -m venv "$folder"
    "$folder/bin/pip" install --quiet --disable-pip-version-check "$@"
    echo "$*" >"$folder/installed"
}
