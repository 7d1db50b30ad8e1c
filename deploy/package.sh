#!/usr/bin/env bash
# Builds what runs on any Linux with glibc 2.28: a wheel, and a tarball of the agent. Also builds a
# wheel for other systems, which only carries the programs to remote steps. It needs micromamba.
#
# usage: package.sh [FOLDER]    (default: dist)
set -euo pipefail
# shellcheck source=deploy/setup.sh
source "$(dirname "$0")/setup.sh"

glibc=2.28 machine=$(uname -m)
out=$(realpath -m "${1:-$root/dist}")
prefix=$cache/portable work=$root/build-portable
command -v micromamba >/dev/null || { say "this needs micromamba" && exit 1; }

install_toolchain() {
    local platform=linux-${machine/x86_64/64}
    install_packages cmake ninja-build pkg-config protobuf-c-compiler python3-venv libcjson-dev
    # Later builds of libcurl and SQLite bring ICU, which is larger than all the rest.
    install_conda portable "gcc_$platform=13" "gxx_$platform=13" "sysroot_$platform=$glibc" nng=1.11 \
        elfutils libcurl=8.14 libsodium libsqlite=3.50 libuv protobuf-c zlib zstd
    # conda-forge has no cJSON, and Debian's needs little of glibc.
    cp -r /usr/include/cjson "$prefix/include"
    cp -P "$(pkg-config --variable=libdir libcjson)"/libcjson.so* "$prefix/lib"
    sed -e "s|=/usr/lib/[^/]*|=$prefix/lib|; s|=/usr|=$prefix|" \
        "$(pkg-config --variable=pcfiledir libcjson)/libcjson.pc" >"$prefix/lib/pkgconfig/libcjson.pc"
    make_environment "$cache/packaging" scikit-build-core wheel
}

# libraries PROGRAM...: those of ours that they need.
libraries() {
    ldd "$@" | awk -v ours="$prefix/" 'index($3, ours) == 1 { print $3 }' | sort -u
}

# bundle FOLDER PROGRAM...: copies their libraries, each with its package's licences.
bundle() {
    local folder=$1 library
    shift
    rm -rf "$folder" && mkdir -p "$folder"
    for library in $(libraries "$@"); do
        install -m 755 "$library" "$folder"
        "$prefix/bin/$machine-conda-linux-gnu-strip" "$folder/${library##*/}"
    done
    # shellcheck disable=SC2046 # the names have no spaces
    "$cache/packaging/bin/python" "$root/deploy/licences.py" "$prefix" $(libraries "$@") |
        cat /usr/share/doc/libcjson1/copyright - >"$folder/LICENCES"
}

# wheel PIP_ARGUMENT...
wheel() {
    "$cache/packaging/bin/pip" wheel --quiet --disable-pip-version-check --no-deps \
        --no-build-isolation --wheel-dir "$out" "$@" "$root"
}

install_toolchain
export CC=$prefix/bin/$machine-conda-linux-gnu-gcc PKG_CONFIG_LIBDIR=$prefix/lib/pkgconfig
export CMAKE_PREFIX_PATH=$prefix LDFLAGS="-Wl,-rpath-link,$prefix/lib"
mkdir -p "$out"

say "building the programs"
cmake -S "$root" -B "$work" -G Ninja --log-level=WARNING -DPROFCOORD_BUNDLE="$work/bundle" >/dev/null
cmake --build "$work" | without_progress
version=$("$work/bin/profagent" --version | cut -d ' ' -f 2)

say "packing the agent"
bundle "$work/bundle" "$work/bin/profagent"
rm -rf "$work/profagent"
cmake --install "$work" --strip --prefix "$work/profagent" >/dev/null
tar -C "$work" --owner 0 --group 0 -czf "$out/profagent-$version-$machine.tar.gz" \
    profagent/{bin/profagent,lib,share/profcoord/{bootstrap.sh,profagent.service},share/doc/profcoord/LICENSE}

say "building the wheels"
bundle "$work/bundle" "$work"/bin/prof*
wheel --config-settings "cmake.define.PROFCOORD_BUNDLE=$work/bundle"
"$cache/packaging/bin/wheel" tags --remove --platform-tag "manylinux_${glibc/./_}_$machine" \
    "$out/profcoord-$version-py3-none-linux_$machine.whl" >/dev/null
wheel --config-settings wheel.cmake=false
rm -rf "$work/any"
"$cache/packaging/bin/wheel" unpack --dest "$work/any" "$out/profcoord-$version-py3-none-any.whl" >/dev/null
carried=$work/any/profcoord-$version/profcoord/_linux
cmake --install "$work" --strip --prefix "$carried" >/dev/null
rm -r "$carried/share"
"$cache/packaging/bin/wheel" pack --dest-dir "$out" "$work/any/profcoord-$version" >/dev/null
ls "$out"/prof*-"$version"-*
