"""Running what deploy/package.sh makes on the oldest glibc that it claims."""

import re
import shutil

from support.needs import need


def glibc_of(wheel):
    return ".".join(re.search(r"manylinux_(\d+)_(\d+)", wheel.name).groups())


def copy_glibc(prefix, root):
    """Makes a root folder with nothing but the glibc of a conda prefix."""
    (glibc,) = need(list(prefix.glob("*-conda-linux-gnu/sysroot/lib64")), f"a glibc in {prefix}")
    for folder in ["proc", "lib64", "dev"]:
        (root / folder).mkdir(parents=True)
    (root / "lib").symlink_to("lib64")  # where arm64 has its loader
    (root / "dev/urandom").touch()
    for name in [
        "ld-linux*",
        *(f"lib{n}.so.?" for n in ["c", "m", "dl", "pthread", "rt", "resolv"]),
    ]:
        shutil.copy(next(glibc.glob(name)), root / "lib64")
