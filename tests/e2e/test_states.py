"""What each thread is doing, and for how long."""

import json
import os
import signal
import sqlite3
import time

import pytest

from support.needs import need_two_cores
from support.runs import Run, profctl, share, watch
from support.tools import TARGETS, pinned, wait_for, within_tries

pytestmark = pytest.mark.alone


def test_each_kind_of_wait_is_told_apart(lab, act, python):
    threads = watch(lab, act("states", python=python), 1).threads()
    for state in ["sleep", "lock", "io", "native"]:
        assert share(threads[state], state) > 0.8, threads[state]
    assert share(threads["MainThread"], "python") > 0.9
    assert threads["sleep"]["cpu_seconds"] < 0.02 < 0.2 < threads["native"]["cpu_seconds"]


def test_a_thread_that_sleeps_with_the_gil_is_not_running(lab, act):
    assert share(watch(lab, act("hog"), 0.5).threads()["MainThread"], "sleep") > 0.9


def test_four_threads_that_fight_for_the_gil_wait_three_quarters(lab, python, version):
    def check(attempt):
        run = Run(lab.folder / f"run-{attempt}")
        job = [python, TARGETS / "acts.py", "fight", 2]
        truth = json.loads(profctl("record", "--out", run.folder, "--rate", 500, "--", *job).stdout)
        threads = run.threads()
        waits = {name: share(threads[name], "gil-wait") for name in truth}
        if version.endswith("t"):
            assert list(waits.values()) == [0, 0, 0, 0]
        else:
            assert sum(waits.values()) / 4 == pytest.approx(0.75, abs=0.03)
            assert waits == pytest.approx(truth, abs=0.03)

    within_tries(check, 1 if version.endswith("t") else 5)


def test_garbage_collection_is_marked(lab, act, python):
    frames, count = max(
        (run := watch(lab, act("collect", python=python), 0.7)).stacks(), key=lambda s: s[1]
    )
    assert [f.name for f in frames[-2:]] == ["collect", "[garbage collection]"]
    assert count > 0.8 * run.summary["samples"]


def test_a_thread_starved_of_cpu_shows_as_such(lab, act):
    rivals = [act("busy", prefix=pinned(0)) for _ in range(3)]
    row = watch(lab, rivals[0], 1.5).threads()["MainThread"]
    assert share(row, "python") == 1
    assert row["cpu_seconds"] / row["self_seconds"] == pytest.approx(1 / 3, abs=0.12)
    assert row["starved_seconds"] / row["self_seconds"] == pytest.approx(2 / 3, abs=0.15)


@pytest.mark.sampling_statistics
def test_bursts_between_sleeps_get_their_share(lab, act, python):
    need_two_cores()
    target = act("bursts", python=python, prefix=pinned(0))
    # A host may put two virtual cores that mostly sleep on one real core, where each burst would
    # keep the agent from looking. Work of the lowest priority keeps them awake, and so apart.
    for core in (0, 1):
        act("busy", prefix=["chrt", "--idle", "0", *pinned(core)])

    def true_share():
        target.send_signal(signal.SIGUSR1)
        return float(target.stdout.readline())

    def check(_):
        true_share()
        run = watch(lab, target, 2.5, "--rate", 2000, prefix=pinned(1))
        found = run.samples("spin") / run.summary["samples"]
        assert found == pytest.approx(true_share(), abs=0.02)

    within_tries(check)


@pytest.mark.sampling_statistics
def test_work_with_the_period_of_the_tick_gets_its_share(lab, act):
    need_two_cores()
    target = act("metronome", 0.001, prefix=pinned(0))

    def check(_):
        run = watch(lab, target, 5, "--rate", 1000, prefix=pinned(1))
        assert run.samples("first_part") / run.summary["samples"] == pytest.approx(0.3, abs=0.02)

    within_tries(check)


def test_late_ticks_are_counted_and_weights_add_up_to_wall_time(lab, act):
    coordinator = lab.coordinator()
    agent = coordinator.agent("node", act("busy").pid)
    coordinator.wait_for_ticks("node", 1)
    for pause in [0.6, 0.6, 1.5]:  # The last is left as a gap, and the others bridged.
        os.kill(agent.pid, signal.SIGSTOP)
        time.sleep(pause)
        os.kill(agent.pid, signal.SIGCONT)
        coordinator.wait_for_ticks("node", 101)
    coordinator.stop()

    (node,) = coordinator.run.summary["nodes"]
    assert node["late_ticks"] >= 116 and 1.4 < node["gap_seconds"] < 2.5
    database = sqlite3.connect(coordinator.run.folder / "recording.sqlite")
    (wall,) = database.execute(
        "SELECT (max(end_ns) - min(start_ns)) / 1e9 FROM segments"
    ).fetchone()
    assert coordinator.run.report()["seconds"] + node["gap_seconds"] == pytest.approx(
        wall, abs=0.03
    )
    messages = " ".join(f["message"] for f in coordinator.run.summary["findings"])
    assert "late ticks" in messages and "gaps of" in messages


def test_the_cpu_budget_lowers_the_rate_and_says_so(lab, act):
    coordinator = lab.coordinator("--rate", 5000, "--cpu-budget", "1%")
    coordinator.agent("node", act("busy").pid)
    wait_for(
        lambda: (coordinator.nodes().get("node", {}).get("lowest_rate") or 5000) < 2500,
        "a lower rate",
    )
    assert "slowed to" in coordinator.stop().stderr
    # Samples weigh time, so the slow ones count for more.
    seconds = coordinator.run.report()["seconds"]
    assert coordinator.run.samples("spin") == pytest.approx(seconds * 5000, rel=0.01)
    assert coordinator.run.summary["samples"] < 0.95 * seconds * 5000
