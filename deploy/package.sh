#!/usr/bin/env bash
# Builds what runs on any Linux with an old glibc: a wheel, and a tarball of the agent. Also builds a
# wheel for other systems, which only carries the programs to remote steps.
#
# usage: package.sh [FOLDER]            for this machine's architecture, with micromamba
#        package.sh --arm64 [FOLDER]    for arm64, on any Debian; needs a newer glibc
#
# The default folder is dist.
set -euo pipefail
# shellcheck source=deploy/setup.sh
source "$(dirname "$0")/setup.sh"
# shellcheck source=deploy/sysroot.sh
source "$root/deploy/sysroot.sh"

glibc=2.17 machine=$(uname -m) toolchain=conda work=$root/build-portable
if [[ ${1:-} == --arm64 ]]; then
    machine=aarch64 toolchain=debian work+=-arm64
    shift
fi
if [[ ${1:-} == -* || $# -gt 1 ]]; then
    echo "usage: package.sh [--arm64] [FOLDER]" >&2
    exit 2
fi
out=$(realpath -m "${1:-$root/dist}")

# A toolchain has three functions. The first sets $prefix, $strip and $emulator, and what CMake reads.
# The second lists the libraries that some programs need, but not glibc's. The third prints the
# licences of some libraries.

conda_install() {
    local platform=linux-${machine/x86_64/64}
    command -v micromamba >/dev/null || { say "this needs micromamba" && exit 1; }
    prefix=$cache/portable-$glibc emulator=()
    install_packages cmake ninja-build pkg-config protobuf-c-compiler libcjson-dev
    # Later builds of libcurl and SQLite bring ICU, which is larger than all the rest.
    install_conda "${prefix##*/}" "gcc_$platform=13" "gxx_$platform=13" "sysroot_$platform=$glibc" \
        nng=1.11 elfutils libcurl=8.14 libsodium libsqlite=3.50 libunwind libuv protobuf-c zlib zstd
    # conda-forge has no cJSON, and Debian's needs little of glibc.
    cp -r /usr/include/cjson "$prefix/include"
    cp -P "$(pkg-config --variable=libdir libcjson)"/libcjson.so* "$prefix/lib"
    sed -e "s|=/usr/lib/[^/]*|=$prefix/lib|; s|=/usr|=$prefix|" \
        "$(pkg-config --variable=pcfiledir libcjson)/libcjson.pc" >"$prefix/lib/pkgconfig/libcjson.pc"
    strip=$prefix/bin/$machine-conda-linux-gnu-strip
    export CC=$prefix/bin/$machine-conda-linux-gnu-gcc PKG_CONFIG_LIBDIR=$prefix/lib/pkgconfig
    export CMAKE_PREFIX_PATH=$prefix LDFLAGS="-Wl,-rpath-link,$prefix/lib"
}

conda_libraries() {
    ldd "$@" | awk -v ours="$prefix/" 'index($3, ours) == 1 { print $3 }' | sort -u
}

conda_licences() {
    cat /usr/share/doc/libcjson1/copyright
    "$cache/packaging/bin/python" "$root/deploy/licences.py" "$prefix" "$@"
}

debian_install() {
    install_cross_tools
    prefix=$cache/arm64/sysroot strip=aarch64-linux-gnu-strip
    emulator=(qemu-aarch64 -L "$prefix")
    export CMAKE_TOOLCHAIN_FILE=$root/cmake/arm64.cmake
}

debian_libraries() {
    local program name
    for program in "$@"; do "${emulator[@]}" -E LD_TRACE_LOADED_OBJECTS=1 "$program"; done |
        awk '$2 == "=>" { print $1 }' | sort -u | while read -r name; do
        grep -q "/$name\$" "$prefix/apt/libc6.list" || echo "$prefix/usr/lib/aarch64-linux-gnu/$name"
    done
}

debian_licences() {
    local package
    printf '/%s\n' "${@##*/}" | grep -lF -f /dev/stdin "$prefix"/apt/*.list | while read -r package; do
        package=$(basename "$package" .list)
        printf '==== %s\n\n' "$package"
        cat "$prefix/usr/share/doc/$package/copyright"
    done
    tail -n +1 /usr/share/common-licenses/{Apache-2.0,{,L}GPL-[23]*} # to which those refer
}

# bundle FOLDER PROGRAM...: copies their libraries, each with its package's licences.
bundle() {
    local folder=$1 library libraries
    shift
    rm -rf "$folder" && mkdir -p "$folder"
    mapfile -t libraries < <("${toolchain}_libraries" "$@")
    for library in "${libraries[@]}"; do
        install -m 755 "$library" "$folder"
        "$strip" "$folder/${library##*/}"
    done
    "${toolchain}_licences" "${libraries[@]}" >"$folder/LICENCES"
}

# newest_glibc FILE...: that any of them needs.
newest_glibc() {
    readelf --version-info "$@" | sed -n 's/.*Name: GLIBC_\(2\.[0-9]*\).*/\1/p' | sort -V | tail -n 1
}

# wheel FOLDER PIP_ARGUMENT...: prints its path.
wheel() {
    rm -rf "$1"
    "$cache/packaging/bin/pip" wheel --quiet --disable-pip-version-check --no-deps \
        --no-build-isolation --wheel-dir "$@" "$root" >&2
    ls "$1"/*.whl
}

pack_agent() {
    bundle "$work/bundle" "$work/bin/profagent"
    rm -rf "$work/profagent"
    cmake --install "$work" --strip --prefix "$work/profagent" >/dev/null
    tar -C "$work" --owner 0 --group 0 -czf "$out/profagent-$version-$machine.tar.gz" \
        profagent/{bin/profagent,lib,share/profcoord/{bootstrap.sh,profagent.service},share/doc/profcoord/LICENSE}
    ls "$out/profagent-$version-$machine.tar.gz"
}

# Its name cannot say what it carries, so its folder does.
pack_wheel_for_other_systems() {
    local built folder=$out unpacked=$work/any/profcoord-$version
    [[ $machine == x86_64 ]] || folder+=/carrying-$machine
    built=$(wheel "$work/any" --config-settings wheel.cmake=false)
    "$cache/packaging/bin/wheel" unpack --dest "$work/any" "$built" >/dev/null
    cmake --install "$work" --strip --prefix "$unpacked/profcoord/_linux" >/dev/null
    rm -r "$unpacked/profcoord/_linux/share"
    mkdir -p "$folder"
    "$cache/packaging/bin/wheel" pack --dest-dir "$folder" "$unpacked" >/dev/null
    ls "$folder/${built##*/}"
}

# This compiles nothing again, but leaves the build folder with a wheel's places to install to.
pack_wheel() {
    local built tagged
    built=$(wheel "$work/wheel" --config-settings "build-dir=$work" \
        --config-settings "cmake.define.PROFCOORD_BUNDLE=$work/bundle")
    [[ $toolchain == conda ]] || glibc=$(newest_glibc "$work"/bin/prof* "$work"/bundle/lib*)
    tagged=$("$cache/packaging/bin/wheel" tags --platform-tag "manylinux_${glibc/./_}_$machine" "$built")
    mv "$work/wheel/$tagged" "$out"
    ls "$out/$tagged"
}

install_packages python3-venv binutils
make_environment "$cache/packaging" scikit-build-core wheel
"${toolchain}_install"
mkdir -p "$out"

say "building the programs"
rm -f "$work/CMakeCache.txt"
cmake -S "$root" -B "$work" -G Ninja --log-level=WARNING -DPROFCOORD_BUNDLE="$work/bundle" >/dev/null
cmake --build "$work" | without_progress
version=$("${emulator[@]}" "$work/bin/profagent" --version | cut -d ' ' -f 2)

say "packing the agent and the wheels"
pack_agent
bundle "$work/bundle" "$work"/bin/prof*
pack_wheel_for_other_systems
pack_wheel
