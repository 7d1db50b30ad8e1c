"""Debian's kernel in qemu, with no network, for what needs a kernel's own settings."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from support.needs import need
from support.tools import CACHE, ROOT, TARGETS, config

PYTHON = "/usr/bin/python3"
BIN = ROOT / "build/bin"  # an emulator is too slow for the sanitizers


def copy_in(root, file, name=None):
    target = root / str(name or file).lstrip("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(file, target)


def copy_program(root, file, name):
    copy_in(root, file, name)
    for library in re.findall(
        r"(/\S+) \(0x", subprocess.run(["ldd", file], capture_output=True, text=True).stdout
    ):
        copy_in(root, library)


def pack_initrd(root):
    command = "chmod -R a+rX . && find . | busybox cpio -o -H newc >../initrd"
    subprocess.run(command, shell=True, cwd=root, check=True)
    return root.parent / "initrd"


def make_initrd(folder, script):
    root = folder / "root"
    for name in ["proc", "dev", "tmp", "etc", "cgroup"]:
        (root / name).mkdir(parents=True)
    copy_program(root, need(shutil.which("busybox"), "busybox"), "bin/busybox")
    for applet in ["sh", "su", "mount", "chmod", "cat", "kill", "mkdir", "poweroff"]:
        (root / "bin" / applet).symlink_to("busybox")
    for program in [BIN / "profagent", BIN / "profctl", Path(PYTHON), Path("/usr/bin/unshare")]:
        copy_program(root, program, f"usr/bin/{program.name}")
    library = config(PYTHON, "get_path('stdlib')")
    shutil.copytree(
        library,
        root / library[1:],
        ignore=shutil.ignore_patterns("config-*", "test", "sitecustomize.py"),
    )
    for extension in Path(library).glob("lib-dynload/_ctypes.*"):
        copy_program(root, extension, extension)
    for name in ["acts.py", "hungry.py", "own_profile.py"]:
        copy_in(root, TARGETS / name, name)
    shutil.copytree(ROOT / "python/profcoord", root / "profcoord")
    copy_in(root, TARGETS / script, "init")
    return pack_initrd(root)


def boot(folder, script, settings="", kernel=None):
    """Runs a script as the first process. Returns what follows each `## NAME` that it prints."""
    kernels = sorted(CACHE.glob("kernel/boot/vmlinuz-*"))
    kernel = kernel or need(kernels, "Debian's kernel, which tests/run.sh fetches")[-1]
    qemu = need(shutil.which(f"qemu-system-{os.uname().machine}"), "qemu")
    machine = ["-accel", "tcg", "-m", "768", "-nic", "none", "-nographic", "-no-reboot"]
    machine += ["-icount", "shift=2,sleep=off"]  # Its time is its instructions, not the host's.
    is_arm64 = os.uname().machine == "aarch64"
    machine += ["-M", "virt", "-cpu", "neoverse-n1"] * is_arm64
    settings = f"console={'ttyAMA0' if is_arm64 else 'ttyS0'} quiet panic=-1 {settings}"
    start = ["-kernel", kernel, "-initrd", make_initrd(folder, script)]
    command = [qemu, *machine, *start, "-append", settings]
    console = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=400)
    parts = dict(re.findall(r"(?s)## (\w+)(.*?)(?=## |$)", console.stdout.decode(errors="replace")))
    assert "end" in parts, console.stdout
    return parts
