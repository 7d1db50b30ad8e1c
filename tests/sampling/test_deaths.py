"""What is kept of a process that dies."""

import os
import sys

import pytest

from support.tools import TARGETS

MIB = 1 << 20


def kernel_keeps_exit_status():
    return tuple(map(int, os.uname().release.split(".")[:2])) >= (6, 15)


@pytest.mark.parametrize(
    ("how", "cause", "code", "is_alarming"),
    [("SIGKILL", "signal", 9, True), ("SIGSEGV", "signal", 11, True), ("3", "exit", 3, False)],
)
@pytest.mark.parametrize("parent", ["reaps at once", "leaves a zombie"])
def test_a_death_keeps_its_cause_stack_and_memory(lab, how, cause, code, is_alarming, parent):
    command = [sys.executable, TARGETS / "hungry.py", "end", how]
    shell = ["sh", "-c", '"$@"; echo; exec sleep 3600', "-"] if parent == "reaps at once" else []
    job = lab.start(*shell, *command)
    pid = int(job.stdout.readline())
    run = lab.profile(job)
    if shell and not kernel_keeps_exit_status() and not run.summary["deaths"]:
        pytest.skip("before Linux 6.15, the status of a process that was reaped is lost")
    (death,) = run.summary["deaths"]
    assert (death["pid"], death["cause"], death["code"]) == (pid, cause, code)
    assert 50 * MIB < death["memory_bytes"] < 90 * MIB
    assert any(frame.startswith("end (") for frame in death["threads"][0]["stack"])
    assert any(f["kind"] == "death" for f in run.summary["findings"]) == is_alarming
    assert len(run.events("death")) == 1
