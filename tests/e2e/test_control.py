"""Changing a run while it goes on."""

import json
import signal
import sys
import time

import pytest

from support.network import free_address
from support.runs import profctl
from support.tools import wait_for


def seconds(coordinator, *selectors):
    """Stored so far, of what has been sampled until now."""
    coordinator.control("flush")
    return coordinator.run.report("--state", "all", *selectors)["seconds"]


def grows(coordinator, *selections):
    before = [seconds(coordinator, *selectors) for selectors in selections]
    until = coordinator.status()["seconds"] + 0.3
    wait_for(lambda: coordinator.status()["seconds"] > until, "some ticks")
    return [seconds(coordinator, *each) > old for each, old in zip(selections, before)]


def join(coordinator, act, *names):
    agents = []
    for name in names:
        agents.append(coordinator.agent(name, act("idle").pid))
        wait_for(lambda name=name: coordinator.processes(name), name)
    return agents


def test_flush_returns_with_everything_stored(lab, act):
    coordinator = lab.coordinator()
    join(coordinator, act, "node")
    for _ in range(5):
        asked_at = coordinator.status()["seconds"]
        assert "flushed on 1 node" in coordinator.control("flush").stderr
        if asked_at > 0.5:
            assert coordinator.run.report()["coverage"][0]["covered"][-1][1] > asked_at - 0.1
        coordinator.wait_for_ticks("node", 1)


def test_pause_and_resume_all_or_by_node(lab, act):
    coordinator, both = lab.coordinator("--paused"), (["--node", "a1"], ["--node", "b"])
    join(coordinator, act, "a1", "b")
    assert coordinator.control("status").stdout.startswith("paused")
    assert seconds(coordinator) == 0
    coordinator.control("resume", "--node", "a*")
    assert grows(coordinator, *both) == [True, False]
    coordinator.control("resume")
    coordinator.control("pause", "--node", "a1")
    assert grows(coordinator, *both) == [False, True]
    answer = json.loads(coordinator.control("pause", "--json").stdout)
    assert (answer["state"], answer["confirmed"], answer["unconfirmed"]) == ("paused", 2, [])
    assert grows(coordinator, *both) == [False, False]
    assert "no node 'c'" in coordinator.control("resume", "--node", "c", status=1).stderr
    coordinator.stop()
    assert coordinator.run.summary["samples"] == answer["samples"]


def test_pause_and_resume_by_pid_through_a_restart(lab, act):
    address, one, other = free_address(), act("idle").pid, act("idle").pid
    coordinator, both = (
        lab.coordinator("--paused", listen=address),
        (["--pid", one], ["--pid", other]),
    )
    coordinator.agent("node", one, other)
    wait_for(lambda: len(coordinator.processes("node")) == 2, "the processes")
    coordinator.control("resume", "--pid", one)
    assert grows(coordinator, *both) == [True, False]
    coordinator.control("resume")
    coordinator.control("pause", "--pid", one)
    assert [p["paused"] for p in coordinator.processes("node").values()] == [True, False]

    lab.kill(coordinator.process)
    coordinator = lab.coordinator("--paused", listen=address)
    assert grows(coordinator, *both) == [False, True]
    assert "no node has" in coordinator.control("pause", "--pid", 1, status=1).stderr


def test_a_hung_node_is_named_and_obeys_when_it_is_back(lab, act):
    coordinator = lab.coordinator()
    _, hung = join(coordinator, act, "well", "hung")
    hung.send_signal(signal.SIGSTOP)
    complaint = coordinator.control("pause", "--timeout", 1, status=3).stderr
    assert "paused on 1 node" in complaint and "node hung has not confirmed" in complaint
    hung.send_signal(signal.SIGCONT)
    assert grows(coordinator, []) == [False]


def test_rate_and_quotas_change_and_time_keeps_its_weight(lab, act):
    coordinator = lab.coordinator("--nodes", 1, "--rate", 50)
    join(coordinator, act, "a", "b", "c")
    coordinator.wait_for_ticks("a", 1)
    coordinator.control("set", "--rate", "500Hz", "--nodes", "ALL")
    assert coordinator.sampled() == {"a", "b", "c"}
    coordinator.wait_for_ticks("c", 1)
    assert (
        "is more than" in coordinator.control("set", "--nodes=1", "--sample-gpu=2", status=2).stderr
    )
    coordinator.control("set", "--nodes", 2)
    assert coordinator.sampled() == {"a", "b"}
    assert "is more than" in coordinator.control("set", "--sample-gpu", 3, status=1).stderr
    assert "at 500 Hz" in coordinator.control("status").stdout
    coordinator.stop()
    for node in coordinator.run.summary["nodes"]:
        weight = coordinator.run.report("--state", "all", "--node", node["name"])["seconds"]
        assert (
            weight == pytest.approx(node["covered_seconds"], abs=0.2) and len(node["covered"]) == 1
        )
        assert node["lowest_rate"] == (50 if node["name"] == "a" else 500)


@pytest.mark.alone
def test_rotation_gives_every_node_a_turn_and_totals_say_when(lab, act):
    coordinator = lab.coordinator("--nodes", 2, "--rotate", 2)
    join(coordinator, act, *"abcde")
    wait_for(lambda: all(node["samples"] for node in coordinator.nodes().values()), "turns")
    coordinator.stop()
    coverage = coordinator.run.report()["coverage"]
    turns = sorted(turn for node in coverage for turn in node["covered"])
    assert all(end - start < 2.5 for start, end in turns)
    assert all(sum(a < start + 0.1 < b for a, b in turns) <= 2 for start, _ in turns)
    text = profctl("report", coordinator.run.folder).stdout
    assert "Covers 5 of 5 nodes" in text and "only in part" in text and "  e for " in text
    assert "only in part" in profctl("export", coordinator.run.folder, "--format", "raw").stderr


@pytest.mark.full
def test_a_flight_recorder_holds_the_last_seconds_in_bounded_disk(lab):
    coordinator = lab.coordinator("--keep", 2, "--rate", 500)
    job = lab.target(sys.executable, "restless.py", "stacks")
    coordinator.agent("node", job.pid)

    def pages_after(ticks):
        coordinator.wait_for_ticks("node", ticks)
        return coordinator.run.query("PRAGMA page_count")[0][0]

    early, late = pages_after(2500), pages_after(5000)
    assert late < 1.25 * early
    assert coordinator.run.query("SELECT count(*) FROM probes")[0][0] <= 3

    # The end of a job stays, however long the run goes on after it.
    died_at = coordinator.status()["seconds"]
    lab.kill(job)
    pages_after(2500)
    assert "--keep has dropped" in coordinator.stop().stderr
    summary = coordinator.run.summary
    assert 2 <= coordinator.run.report("--state", "all")["seconds"] <= 4.5
    assert summary["nodes"][0]["covered"][0][0] > died_at - 4.5 and len(summary["deaths"]) == 1
    assert summary["samples"] == sum(count for _, count in coordinator.run.stacks())


def test_a_flight_recorder_holds_all_of_its_time_before_a_death_early_in_a_segment(lab):
    job = lab.target(sys.executable, "restless.py", "stacks")
    coordinator = lab.coordinator("--keep", 1.5)
    coordinator.agent("node", job.pid)
    coordinator.wait_for_ticks("node", 400)  # a segment lasts a second, and has just been stored
    time.sleep(0.1)
    lab.kill(job)
    coordinator.wait_for_ticks("node", 200)
    assert "--keep has dropped" in coordinator.stop().stderr
    assert coordinator.run.report("--state", "all")["seconds"] >= 1.5


def test_keeping_less_from_mid_run_leaves_the_tables_true(lab, act):
    coordinator = lab.coordinator()
    join(coordinator, act, "node")
    coordinator.wait_for_ticks("node", 1)
    coordinator.control("pause")
    wait_for(lambda: coordinator.run.query("SELECT * FROM threads"), "a sealed segment")
    coordinator.control("set", "--keep", 1)
    coordinator.control("resume")
    coordinator.wait_for_ticks("node", 300)
    coordinator.stop()
    kept = coordinator.run.report("--state", "all")["seconds"]
    assert coordinator.run.query("SELECT wall_ns / 1e9 FROM threads") == [(kept,)] and kept < 2.5
