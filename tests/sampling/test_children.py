"""Children that are brief, or not Python, or lose their parent."""

import contextlib
import os
import signal
import sys

import pytest

from support.discovery import sampled
from support.tools import TARGETS, wait_for


def missed(run):
    return [f["message"] for f in run.summary["findings"] if "child processes" in f["message"]]


def test_brief_forks_are_sampled_between_two_discoveries(lab):
    """A discovery every 100 ms would find half of them. tests/bench/shares.py has their time."""
    job = lab.target(sys.executable, "offspring.py", "brief")
    run = lab.profile(job)
    seen = {row["pid"] for row in run.report("--by", "process", "--state", "all")["rows"]}
    assert len(seen & set(map(int, job.answer.split()))) >= 8
    assert run.samples("brief_work") and not missed(run)


def test_cpu_of_ended_children_that_no_sample_has_is_told(lab):
    job = lab.target(sys.executable, "offspring.py", "not_python")
    (message,) = missed(lab.profile(job))
    told = float(message.split("no samples of ")[1].split()[0])
    assert told == pytest.approx(float(job.answer), abs=0.1)


def test_a_child_that_only_prepares_to_exec_is_not_python_and_does_not_die(lab):
    job = lab.target(sys.executable, "offspring.py", "slow_to_exec")
    run = lab.profile(job)
    assert int(job.answer) not in run.processes() and not run.summary["deaths"]


def test_a_descendant_stays_in_scope_when_its_parent_ends(lab):
    job, coordinator = lab.target(sys.executable, "offspring.py", "daemons"), lab.coordinator()
    stranger = lab.target(sys.executable, "offspring.py", "daemons")
    coordinator.agent("node", job.pid)
    coordinator.wait_for_ticks("node", 1)
    pids = []
    try:
        for parent in stranger, job:
            print(file=parent.stdin, flush=True)
            pids += map(int, parent.stdout.readline().split())
        wait_for(lambda: sampled(coordinator) >= set(pids[2:]), "the daemons")
        assert not set(pids[:2]) & set(coordinator.processes("node"))
    finally:
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


def test_the_rest_of_a_pipeline_is_no_descendant_of_its_first_command(lab):
    idle = f"{sys.executable} {TARGETS / 'acts.py'} idle"
    pipeline = f"{idle} | (read pid; echo $pid; exec {idle})"
    shell = lab.start("bash", "-c", f"set -m; {pipeline} & wait")
    first, second = int(shell.stdout.readline()), int(shell.stdout.readline())
    try:
        assert os.getpgid(second) == first
        coordinator = lab.coordinator()
        coordinator.agent("node", first)
        coordinator.wait_for_ticks("node", 1)
        assert set(coordinator.processes("node")) == {first}
    finally:
        for pid in first, second:
            os.kill(pid, signal.SIGKILL)
