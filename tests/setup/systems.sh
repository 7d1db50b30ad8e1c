# shellcheck shell=bash
# Other C libraries, kernels and builds of Python. Each is unpacked into the cache, never installed.
# shellcheck disable=SC2154 # run.sh sources this

# apt_of_debian_11 PROGRAM ARGUMENT...: with lists of its own.
apt_of_debian_11() {
    local state=$cache/debian-11 mirror
    local options=(-qq -o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=-
        -o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state" -o APT::Sandbox::User="$(id -un)")
    if [[ ! -f $state/installed ]]; then
        # shellcheck disable=SC2016 # apt expands it
        mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
        mkdir -p "$state/lists/partial"
        printf '%s %s bullseye main\n' deb "$mirror" deb-src "$mirror" >"$state/sources.list"
        apt-get "${options[@]}" update && touch "$state/installed"
    fi
    "$1" "${options[@]}" "${@:2}"
}

# unpack_packages FOLDER NAME...
unpack_packages() {
    local folder=$cache/$1 package
    [[ ! -f $folder/installed ]] && command -v apt-get >/dev/null || return 0
    say "unpacking ${*:2}"
    rm -rf "$folder" && mkdir -p "$folder"
    (cd "$folder" && apt-get download -qq "${@:2}" 2>/dev/null)
    for package in "$folder"/*.deb; do
        dpkg-deb --extract "$package" "$folder" && rm "$package"
    done
    touch "$folder/installed"
}

install_old_kernel() {
    local folder=$cache/kernel-5.10 package
    [[ ! -d $folder/boot ]] && command -v apt-get >/dev/null || return 0
    say "unpacking Debian 11's kernel"
    package=$(apt_of_debian_11 apt-cache depends "linux-image-cloud-$(dpkg --print-architecture)" |
        awk '$1 == "Depends:" { print $2; exit }')
    mkdir -p "$folder"
    (cd "$folder" && apt_of_debian_11 apt-get download "$package" &&
        dpkg-deb --fsys-tarfile ./*.deb | tar -x ./boot && rm ./*.deb)
}

# With a shared library, as Alpine has it. No Debian or conda-forge package has one. It is 3.9,
# which leaves thread ids to the C library, and is not optimised, so that it builds in a minute.
install_musl_python() {
    local folder=$cache/musl
    install_packages musl-tools make xz-utils
    [[ ! -f $folder/installed ]] && command -v apt-get >/dev/null || return 0
    say "building Python on musl"
    rm -rf "$folder" && mkdir -p "$folder/source"
    (
        cd "$folder/source" || exit
        apt_of_debian_11 apt-get source --download-only python3.9
        tar --strip-components 1 -xf python3.9_*.orig.tar.xz
        # Without this folder, which holds glibc's headers, modules that need them are left out.
        sed -i '/self.add_multiarch_paths()/d' setup.py
        CC=musl-gcc OPT="-O0 -DNDEBUG" LDFLAGS=-Wl,-rpath,$folder/lib \
            ./configure --prefix "$folder" --enable-shared --without-ensurepip
        make -j "$(nproc)"
        make bininstall sharedinstall inclinstall
        rm -r Lib/test && cp -r Lib/. "$folder/lib/python3.9"
        cp build/lib.*/_sysconfigdata*.py "$folder/lib/python3.9"
    ) >"$folder/log" 2>&1
    ln -s python3.9 "$folder/bin/python"
    "$folder/bin/python" -c 'import asyncio'
    rm -r "$folder/source" && touch "$folder/installed"
}

# Debian's static library has had PGO. BOLT then lays it out anew, with the flags of --enable-bolt.
install_bolt_python() {
    local folder=$cache/bolt bolt=/usr/lib/llvm-19/bin/llvm-bolt library
    install_packages bolt-19 libbolt-19-dev python3-dev libexpat1-dev zlib1g-dev
    [[ ! -f $folder/installed && -x $bolt ]] || return 0
    say "optimising Python with BOLT"
    library=$(/usr/bin/python3 -c 'import sysconfig; print("%(LIBPL)s/%(LIBRARY)s" % sysconfig.get_config_vars())')
    rm -rf "$folder" && mkdir -p "$folder/bin"
    (
        cd "$folder" || exit
        cc -O2 "$root/tests/targets/embedder.c" "$library" -no-pie -rdynamic -Wl,--emit-relocs \
            -lm -lz -lexpat -o plain
        "$bolt" plain -instrument -instrumentation-file "$folder/profile" -o counting
        ./counting -c 'import asyncio, json; [json.dumps({"a": [i]}) for i in range(9999)]'
        "$bolt" plain -data profile -reorder-blocks=ext-tsp -reorder-functions=cdsort \
            -split-functions -icf=1 -inline-all -split-eh -jump-tables=aggressive -use-gnu-stack \
            -indirect-call-promotion=all -frame-opt=hot -o bin/python
        rm plain counting profile
    ) >"$folder/log" 2>&1
    touch "$folder/installed"
}

install_other_pythons() {
    local version
    version=$(/usr/bin/python3 -c 'import sys; print("%d.%d" % sys.version_info[:2])')
    unpack_packages debug-python "python$version-dbg" "libpython$version-"{dbg,minimal,stdlib}
    unpack_packages pypy pypy3 pypy3-lib
    install_pythons 2.7 3.7
    install_musl_python
    install_bolt_python
    install_conda pyinstaller python=3.12 pyinstaller
}
