"""Changing a run while it goes on."""

import contextlib
import json
import os
import signal

import pytest

from support.link import Client, zstd_of_zeros
from support.network import free_address
from support.runs import profctl
from support.tools import wait_for


def seconds(coordinator, *selectors):
    """Stored so far, of what has been sampled until now."""
    coordinator.control("flush")
    return coordinator.run.report("--state", "all", *selectors)["seconds"]


def grows(coordinator, *selections):
    before = [seconds(coordinator, *selectors) for selectors in selections]
    coordinator.wait_for_seconds(0.3)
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
    for _ in range(3):
        coordinator.wait_for_seconds(0.3)
        asked_at = coordinator.status()["seconds"]
        assert "flushed on 1 node" in coordinator.control("flush").stderr
        assert coordinator.run.report()["coverage"][0]["covered"][-1][1] > asked_at - 0.1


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


def test_rotation_gives_every_node_a_turn_and_totals_say_when(lab, act):
    coordinator = lab.coordinator("--nodes", 2, "--rotate", 2)
    join(coordinator, act, *"abcde")

    def has_each_had_a_turn():
        nodes = coordinator.nodes().values()
        assert sum(node["sampled"] for node in nodes) == 2
        return all(node["samples"] for node in nodes)

    wait_for(has_each_had_a_turn, "turns")
    coordinator.stop()
    # How long a turn lasts is tested on a simulated clock. Here, two end before the third round.
    coverage = coordinator.run.report()["coverage"]
    starts, ends = zip(*sorted(node["covered"][0] for node in coverage))
    assert max(ends[:2]) < starts[-1]
    text = profctl("report", coordinator.run.folder).stdout
    assert "Covers 5 of 5 nodes" in text and "only in part" in text and "  e for " in text
    assert "only in part" in profctl("export", coordinator.run.folder, "--format", "raw").stderr


@pytest.mark.full
def test_a_flight_recorder_drops_the_start_and_keeps_the_end_of_a_job(lab, act):
    """tests/sim/test_service.c has how much it keeps."""
    coordinator, job = lab.coordinator("--keep", "1h"), act("idle")
    coordinator.agent("node", job.pid)
    coordinator.wait_for_targets("node")
    coordinator.control("set", "--keep", 1.5)
    wait_for(lambda: coordinator.run.query("SELECT forgotten_ns FROM run")[0][0], "a drop")
    lab.kill(job)
    coordinator.wait_for_ticks("node", 200)
    assert "--keep has dropped" in coordinator.stop().stderr
    summary = coordinator.run.summary
    assert coordinator.run.report("--state", "all")["seconds"] >= 1.5
    assert len(summary["deaths"]) == 1
    assert summary["samples"] == sum(count for _, count in coordinator.run.stacks())


def test_a_stop_prints_the_findings_once_and_before_the_timeline_is_written(lab):
    coordinator, finding = lab.coordinator(), "node mute did not answer the stop"
    timeline = coordinator.run.folder / "timeline.pftrace"
    os.mkfifo(timeline)  # Writing it waits for a reader.
    with Client(coordinator.address) as mute:
        mute.join("mute")
        stop = coordinator.start_control("stop", "--json", "--timeout", 0.1)
        wait_for(lambda: finding in stop.log(), "the findings")
    timeline.read_bytes()
    assert finding in str(json.load(stop.stdout)["findings"])
    assert stop.wait() == coordinator.process.wait() == 3 and stop.log().count(finding) == 1


@pytest.mark.full
def test_a_rate_that_overload_has_lowered_shows_in_the_log_and_the_status(lab):
    coordinator = lab.coordinator("--rate", 100)
    with contextlib.ExitStack() as stack:
        for number in range(32):
            agent = stack.enter_context(Client(coordinator.address))
            agent.join(f"node{number}")
            agent.send(agent.delivery(4, zstd_of_zeros(1 << 17), oldest=1))
        assert wait_for(lambda: coordinator.status().get("lowered_rate"), "a lower rate") <= 50
        assert "could not keep up" in coordinator.control("status").stdout
        assert coordinator.status()["settings"]["rate"] == 100
    assert "lowered the rate to 50 Hz" in coordinator.process.log()
