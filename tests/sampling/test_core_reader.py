"""Reading a thread from its own core. tests/bench has how true that is, and what it costs."""

import os
from pathlib import Path

import pytest

from support.needs import need, need_python
from support.processes import favour
from support.tools import pinned, wait_for


@pytest.fixture
def core():
    """The first of ours, where pinned(0) puts the job."""
    need(len(os.sched_getaffinity(0)) > 1, "two cores")
    return min(os.sched_getaffinity(0))


def watch_from(lab, job, *cores):
    coordinator = lab.coordinator("--rate", 200)
    agent = coordinator.agent("node", job.pid, prefix=pinned(*cores))
    coordinator.wait_for_targets("node")
    favour(agent)
    return coordinator, agent


def cores_of_threads(process):
    found = []
    for task in Path(f"/proc/{process.pid}/task").iterdir():
        try:
            found.append(os.sched_getaffinity(int(task.name)))
        except ProcessLookupError:
            continue
    return found


def test_a_stack_that_races_is_read_from_its_own_core(lab, act, python, core):
    job = act("racing", python=python, prefix=pinned(0))
    coordinator, agent = watch_from(lab, job, 0, 1)
    wait_for(lambda: {core} in cores_of_threads(agent), "a thread on the job's core")
    coordinator.wait_for_ticks("node", 200)
    lab.kill(job)
    wait_for(lambda: {core} not in cores_of_threads(agent), "that thread's end")
    coordinator.stop()
    stacks = [(frames, n) for frames, n in coordinator.run.stacks() if frames[-1].name == "spin"]
    red = ["race", "red_coroutines", "red_outer", "red_inner", "spin"]
    whole = sum(n for frames, n in stacks if [frame.name for frame in frames[-5:]] == red)
    assert whole > sum(n for _, n in stacks) / 2


@pytest.mark.full
def test_threads_that_share_a_gil_get_only_two_timers(lab, act, core):
    job = act("racing", 4, python=need_python("3.9"), prefix=pinned(0))
    coordinator, agent = watch_from(lab, job, 0, 1)
    counts = []

    def has_sampled():
        counts.append(cores_of_threads(agent).count({core}))
        return 2 in counts and coordinator.nodes()["node"]["ticks"] > 1000

    wait_for(has_sampled, "two timers")
    assert max(counts) == 2


def test_a_calm_stack_is_left_alone(lab, act, core):
    coordinator, agent = watch_from(lab, act("busy", prefix=pinned(0)), 0, 1)
    coordinator.wait_for_ticks("node", 200)
    assert {core} not in cores_of_threads(agent)


def test_an_agent_keeps_to_the_cores_that_it_was_given(lab, act, core):
    coordinator, agent = watch_from(lab, act("racing", prefix=pinned(0)), 1)

    def has_raced():
        assert all(core not in cores for cores in cores_of_threads(agent))
        return coordinator.nodes()["node"]["torn_reads"] > 10

    wait_for(has_raced, "torn reads")
