# shellcheck shell=bash
# What tests/arm64 needs: the programs for arm64, and kernels and interpreters to run in qemu.
# shellcheck disable=SC2154 # setup.sh sets $cache and $root

# shellcheck source=deploy/sysroot.sh
source "$root/deploy/sysroot.sh"

# install_arm64_kernel NAME META_PACKAGE: of Debian 13, the first to have one with large pages.
install_arm64_kernel() {
    local folder=$cache/arm64/kernels/$1 settings package
    [[ -f $folder/vmlinuz ]] && return
    say "unpacking $2"
    rm -rf "$folder" && mkdir -p "$folder/modules"
    settings=$(arm64_apt "$folder/apt" "$(debian_sources |
        awk '$2 !~ /security/ { print "deb", $2, "trixie main"; exit }')")
    package=$(APT_CONFIG=$settings apt-cache depends "$2" | awk '$1 == "Depends:" { print $2; exit }')
    (cd "$folder/apt" && APT_CONFIG=$settings apt-get download -qq "$package" &&
        dpkg-deb --fsys-tarfile ./*.deb | tar -x --wildcards ./boot '*/9p/*' '*/netfs/*' '*/virtio*' '*failover*')
    find "$folder/apt" -name '*.ko.xz' -exec mv -t "$folder/modules" {} +
    unxz "$folder"/modules/*
    mv "$folder"/apt/boot/vmlinuz-* "$folder/vmlinuz"
    rm -r "$folder/apt"
}

# install_arm64_python VERSION
install_arm64_python() {
    local packages=("python=${1%t}")
    [[ $1 != *t ]] || packages+=(python-freethreading)
    install_conda "arm64/pythons/$1" --platform linux-aarch64 --no-pyc "${packages[@]}"
}

install_arm64_guest() {
    local version
    install_packages qemu-system-arm busybox-static xz-utils
    install_cross_tools
    [[ $(uname -m) == x86_64 ]] || install_packages gcc-x86-64-linux-gnu libc6-dev-amd64-cross
    # Unpacking leaves Debian's Python without bytecode, which is slow to make in an emulator.
    /usr/bin/python3 -m compileall -q "$cache"/arm64/sysroot/usr/lib/python3.*/
    install_arm64_kernel 4k linux-image-arm64
    install_arm64_kernel 16k linux-image-arm64-16k
    for version in 3.9 3.10 3.11 3.12 3.13 3.13t 3.14 3.14t; do install_arm64_python "$version"; done
    install_conda arm64/glibc-2.34 --platform linux-aarch64 sysroot_linux-aarch64=2.34
}

build_for_arm64() {
    build arm64
    rm -rf "$cache/arm64/dist"
    "$root/deploy/package.sh" --arm64 "$cache/arm64/dist"
}
