# shellcheck shell=bash
# Debian's arm64 packages on another machine: unpacked into a folder, never installed. Source it
# after setup.sh.
# shellcheck disable=SC2154 # setup.sh sets $cache

# The lines of a sources.list for this machine's own Debian.
debian_sources() {
    # shellcheck disable=SC2016 # apt fills these in
    apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' 'Origin: Debian' \
        'Identifier: Packages' | sort -u
}

# arm64_apt FOLDER SOURCES: prints the settings, for APT_CONFIG, of an apt that keeps all in FOLDER.
arm64_apt() {
    [[ -n $2 ]] || { say "this needs Debian, and 'apt-get update'" && return 1; }
    mkdir -p "$1"/{lists,archives}/partial
    touch "$1/status"
    echo "$2" >"$1/sources.list"
    cat >"$1/apt.conf" <<END
APT { Architecture "arm64"; Architectures { "arm64"; }; Install-Recommends "false"; };
APT::Sandbox::User "$(id -un)";
Dir { State "$1"; State::status "$1/status"; Cache "$1"; Etc::SourceList "$1/sources.list"; };
Dir::Etc::SourceParts "/dev/null";
END
    APT_CONFIG=$1/apt.conf apt-get update -qq >&2
    echo "$1/apt.conf"
}

# unpack_arm64 FOLDER PACKAGE...: with all that they depend on.
unpack_arm64() {
    local folder=$1 settings package
    shift
    [[ -f $folder/installed && $(<"$folder/installed") == "$*" ]] && return
    say "unpacking for arm64: $*"
    rm -rf "$folder"
    settings=$(arm64_apt "$folder/apt" "$(debian_sources)")
    APT_CONFIG=$settings apt-get install -qq --download-only "$@" >/dev/null
    mkdir -p "$folder"/usr/{bin,lib,sbin}
    ln -s usr/bin usr/lib usr/sbin "$folder"
    for package in "$folder"/apt/archives/*.deb; do
        dpkg-deb --fsys-tarfile "$package" | tar -C "$folder" -xv --keep-directory-symlink \
            >"$folder/apt/$(dpkg-deb --field "$package" Package).list"
    done
    # An absolute link would lead to this machine's own files.
    find "$folder/usr" -lname '/*' -printf '%l\0%p\0' | while IFS= read -rd '' to && IFS= read -rd '' link; do
        ln -sfnr "$folder$to" "$link"
    done
    rm -r "$folder"/apt/{lists,archives}
    echo "$*" >"$folder/installed"
}

# What `cmake --preset arm64` needs. The last few packages are for the tests.
install_cross_tools() {
    install_packages cmake ninja-build pkg-config protobuf-c-compiler g++-aarch64-linux-gnu qemu-user
    unpack_arm64 "$cache/arm64/sysroot" libc6-dev libcjson-dev libcurl4-openssl-dev libelf-dev \
        libnng-dev libprotobuf-c-dev libsodium-dev libsqlite3-dev libunwind-dev libuv1-dev \
        libzstd-dev zlib1g-dev libcmocka-dev bash busybox-static util-linux python3 libpython3-dev
}
