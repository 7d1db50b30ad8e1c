"""What each thread is doing, and for how long."""

import os
import re
import signal
import sqlite3
import sys
import time

import pytest

from support.needs import need_two_cores
from support.runs import record, share
from support.tools import TARGETS, compile_c, pinned, wait_for


def test_each_kind_of_wait_is_told_apart(lab, act, python):
    threads = lab.watch(act("states", python=python), 1).threads()
    for state in ["sleep", "lock", "io", "native"]:
        assert share(threads[state], state) > 0.8, threads[state]
    assert share(threads["MainThread"], "python") > 0.9
    assert threads["sleep"]["cpu_seconds"] < 0.02 < threads["native"]["cpu_seconds"]


def test_a_thread_that_wakes_without_the_gil_is_seen_to_run(lab, act):
    library = compile_c(sys.executable, "spin.c", lab.folder / "spin.so", "-shared", "-fPIC")
    napper = lab.watch(act("napping", library), 2).threads()["napper"]
    assert share(napper, "native") > 0.4 and share(napper, "sleep") > 0, napper


def test_a_thread_that_sleeps_with_the_gil_is_not_running(lab, act):
    assert share(lab.watch(act("hog"), 0.5).threads()["MainThread"], "sleep") > 0.9


def test_threads_that_fight_for_the_gil_wait_for_it(lab, python, version):
    """tests/bench/shares.py has for how long."""
    threads = record(lab.folder / "run", "--", python, TARGETS / "acts.py", "fight", 1).threads()
    waits = [share(threads[f"fighter {number}"], "gil-wait") for number in range(4)]
    assert not any(waits) if version.endswith("t") else all(waits)


def test_garbage_collection_is_marked(lab, act, python):
    frames, count = max(
        (run := lab.watch(act("collect", python=python), 0.7)).stacks(), key=lambda s: s[1]
    )
    assert [f.name for f in frames[-2:]] == ["collect", "[garbage collection]"]
    assert count > 0.8 * run.summary["samples"]


def test_a_thread_starved_of_cpu_shows_as_such(lab, act):
    rivals = [act("busy", prefix=pinned(0)) for _ in range(3)]
    row = lab.watch(rivals[0], 1.5).threads()["MainThread"]
    assert share(row, "python") == 1
    assert 0 < row["cpu_seconds"] < row["starved_seconds"]


@pytest.mark.full
def test_the_limit_of_one_process_is_not_held_against_what_all_of_them_want(lab, act):
    need_two_cores()
    narrow = act("three_native_threads", prefix=pinned(0))
    beside = act("three_native_threads", prefix=pinned(0, 1))
    findings = lab.watch(narrow, 3, others=[beside.pid]).report()["findings"]
    (message,) = [finding["message"] for finding in findings if finding["kind"] == "cpu-starved"]
    assert not re.search(r"want [4-9]\.\d cores and may use 1", message), message


def test_late_ticks_are_counted_and_weights_add_up_to_wall_time(lab, act):
    coordinator = lab.coordinator()
    agent = coordinator.agent("node", act("idle").pid)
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
    assert coordinator.run.report("--state", "all")["seconds"] + node[
        "gap_seconds"
    ] == pytest.approx(wall, abs=0.03)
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
