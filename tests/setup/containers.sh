# shellcheck shell=bash
# The images and tools of the tests that run containers.
# shellcheck disable=SC2154 # run.sh sources this

# With its own storage, and no registry, cgroup or lasting mount.
own_buildah() {
    unshare --mount env BUILDAH_ISOLATION=chroot buildah --storage-driver overlay \
        --root "$cache/containers/storage" --runroot "$cache/containers/run" "$@"
}

# build_image NAME OPTION...: into NAME.tar
build_image() {
    local id archive=$cache/containers/$1.tar
    id=$(own_buildah build --quiet --layers --pull-never --network host --tag "$1:test" "${@:2}" |
        tail -n 1)
    [[ -f $archive.id && $(<"$archive.id") == "$id" ]] && return
    rm -f "$archive"
    own_buildah push --quiet "$id" "docker-archive:$archive:localhost/$1:test"
    echo "$id" >"$archive.id"
}

# Stands in for Debian's own image, so that no registry is needed.
install_base_image() {
    own_buildah images debian:12-slim &>/dev/null && return
    say "making a base image"
    local folder=$cache/containers/base
    rm -rf "$folder"
    unshare --mount debootstrap --variant=minbase bookworm "$folder" >/dev/null
    rm -rf "$folder"/var/cache/apt/archives/*.deb "$folder"/var/lib/apt/lists/* \
        "$folder"/usr/share/{doc,info,locale,man}/*
    cat >"$folder/etc/apt/apt.conf.d/lean" <<'END'
Dir::Cache { pkgcache ""; srcpkgcache ""; };
APT::Keep-Downloaded-Packages "false";
DPkg::Options { "--force-unsafe-io"; "--path-exclude=/usr/share/man/*"; };
END
    own_buildah build --quiet --tag debian:12-slim --file - "$folder" >/dev/null <<'END'
FROM scratch
COPY . /
END
    rm -rf "$folder"
}

# Unpacked, since the package would displace a Docker that the machine has.
install_docker() {
    local folder=$cache/containers/docker
    [[ -d $folder/usr ]] && return
    mkdir -p "$folder"
    (cd "$folder" && apt-get download -qq docker.io 2>/dev/null &&
        dpkg-deb --fsys-tarfile ./*.deb | tar -x ./usr && rm ./*.deb)
}

install_containers() {
    if ((EUID)); then
        say "this is not root, so the tests of containers will be skipped"
        return
    fi
    install_packages buildah containerd containernetworking-plugins debootstrap dnsmasq-base \
        iptables podman runc
    install_docker
    install_base_image
    say "building the images"
    build_image profcoord --file "$root/deploy/Dockerfile" "$root"
    build_image job --target job "$root/tests/targets/images"
    build_image systemd --target systemd "$root/tests/targets/images"
}
