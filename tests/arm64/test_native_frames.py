"""--native on an arm64 kernel, through a library that signs its return addresses."""

import shutil
import subprocess

import pytest

from support.arm64 import ARM64, ARM64_BUILD, PATIENCE_SECONDS, arm64_python
from support.native import ASLEEP, BUSY, CUT, chains
from support.needs import need
from support.tools import TARGETS, wait_for

RATE = 20
SYSROOT = ARM64 / "sysroot"
SIGNING = "-mbranch-protection=standard"
pytestmark = pytest.mark.full


def start(guest, act, release=None, flags=(SIGNING,)):
    """In Debian's stripped Python, unless it is given a release."""
    python = arm64_python(release) if release else "python3"
    prefix = python.parents[1] if release else SYSROOT / "usr"
    library = guest.folder / "chain.so"
    library.unlink(missing_ok=True)
    compiler = need(shutil.which("aarch64-linux-gnu-gcc"), "a compiler for arm64")
    command = [compiler, f"--sysroot={SYSROOT}", "-O2", "-shared", "-fPIC", *flags, "-o", library]
    include = next(prefix.glob("include/python3*"))
    subprocess.run([*command, "-isystem", include, TARGETS / "chain.c"], check=True)
    return guest.target(python, "natives.py", act)


def sample_until(lab, guest, job, *wanted, method="--native"):
    """Returns the stacks, once each chain has a second's samples."""
    coordinator = lab.coordinator("--rate", RATE, method)
    guest.agent(coordinator, "node", job.pid)
    coordinator.wait_for_ticks("node", RATE)

    def has_all():
        counts = chains(coordinator.run)
        return all(
            sum(n for stack, n in counts.items() if ";".join(chain) in stack) >= RATE
            for chain in wanted
        )

    wait_for(has_all, wanted, PATIENCE_SECONDS)
    coordinator.stop()
    return chains(coordinator.run)


def test_the_guest_does_sign_return_addresses(guest):
    assert "paca" in guest.run("cat", "/proc/cpuinfo").split()


@pytest.mark.parametrize(
    ("guest", "release", "method", "flags"),
    [
        ("16k", None, "--native", [SIGNING]),
        ("16k", "3.13", "--native=ptrace", ["-mbranch-protection=pac-ret+leaf"]),
        ("4k", "3.14", "--native", [SIGNING, "-fomit-frame-pointer"]),
    ],
    indirect=["guest"],
)
def test_python_and_c_are_interleaved(lab, guest, release, method, flags):
    job = start(guest, "nested", release, flags)
    busy, asleep = ["<module>", "nested", *BUSY], ["run", *ASLEEP]
    stacks = sample_until(lab, guest, job, busy, asleep, method=method)
    assert not [stack for stack in stacks if CUT in stack and "inner" in stack.split(";")]


def test_a_thread_that_is_blocked_in_a_leaf_lacks_only_its_caller(lab, guest):
    chain = ["<module>", "parked", "park", "above_leaf", "[unknown caller]", "syscall"]
    stacks = sample_until(lab, guest, start(guest, "parked"), chain)
    assert [stack for stack in stacks if "syscall" in stack] == [";".join(chain)]


def test_an_incomplete_unwind_is_marked(lab, guest):
    stacks = sample_until(lab, guest, start(guest, "opaque"), ["opaque", CUT, "kernel"])
    assert [stack for stack in stacks if "kernel" in stack] == [f"<module>;opaque;{CUT};kernel"]


def test_damaged_rules_and_signal_handlers(guest):
    guest.run(ARM64_BUILD / "tests/test_unwinding", "--emulated")
