"""Crashes, partitions, full disks and namesakes, across network namespaces."""

import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.network import Host, free_address
from support.tools import wait_for


def assert_seamless(run, period_ns):
    """Each node has one tick for each period from its first to its last."""
    query = """SELECT name, max(end_ns) - min(start_ns)
        FROM segments JOIN nodes ON node = nodes.id GROUP BY name"""
    walls_ns = dict(run.query(query))
    for node in run.summary["nodes"]:
        ticks = walls_ns.get(node["name"], 0) // period_ns
        samples = sum(count for _, count in run.stacks("--node", node["name"]))
        assert node["ticks"] == ticks and samples == node["samples"]
        assert 0 <= ticks - samples < 200_000_000 // period_ns  # the first tick may be late


@pytest.fixture
def restless(lab):
    """Its batches are large."""
    return lab.target(sys.executable, "restless.py", "stacks")


@pytest.fixture
def small_disk(lab, isolated):
    folder = lab.folder / "disk"
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "none", folder], check=True)
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(folder):
    with open(folder / "ballast", "wb", buffering=0) as file:
        file.write(bytes(8 << 20))


def test_a_coordinator_killed_at_any_moment_loses_and_doubles_nothing(lab, act, address, rounds):
    flags = ["--nodes", 2, "--rate", 200]
    coordinator, chance = lab.coordinator(*flags, listen=address), random.Random(5)
    for name in ["first", "second", "spare"]:
        coordinator.agent(name, act("idle").pid, prefix=Host(lab).prefix)
        wait_for(lambda name=name: name in coordinator.nodes(), name)
    for _ in range(rounds(4, 10)):
        coordinator.process.kill()
        coordinator = lab.coordinator(*flags, listen=address)
        assert "resuming" in coordinator.process.log()
        time.sleep(chance.uniform(0, 1.5))  # the moment of the next kill
    wait_for(lambda: all(n["connected"] for n in coordinator.nodes().values()), "the agents")
    coordinator.stop()
    assert [node["samples"] > 0 for node in coordinator.run.summary["nodes"]] == [True, True, False]
    assert_seamless(coordinator.run, 5_000_000)


def test_a_coordinator_killed_while_it_exports_finishes_when_restarted(lab, act):
    first = lab.coordinator()
    first.agent("node", act("idle").pid)
    first.wait_for_ticks("node", 1)
    os.mkfifo(first.run.folder / "timeline.pftrace")  # on which the export waits
    stop = first.start_control("stop")
    wait_for(lambda: "writing the timeline" in stop.log(), "the progress")
    first.process.kill()
    assert stop.wait(10) == 1
    (first.run.folder / "timeline.pftrace").unlink()
    assert lab.coordinator().process.wait(20) == 0
    assert first.run.summary["complete"] and first.run.events("python")


@pytest.mark.full
def test_a_partitioned_node_spools_and_catches_up_with_no_gap(lab, act, restless, address):
    coordinator, host = lab.coordinator("--rate", 1000, listen=address), Host(lab)
    flags = ["--spool", lab.folder, "--spool-size", 0.3]
    agent = coordinator.agent("far", restless.pid, flags=flags, prefix=host.prefix)
    coordinator.agent("near", act("idle").pid)
    coordinator.wait_for_ticks("far", 1)
    host.unplug()
    wait_for(lambda: not coordinator.nodes()["far"]["connected"], "the node to be missed")
    wait_for(lambda: "lost the coordinator" in agent.log(), "the agent to hang up")
    file, *_ = wait_for(lambda: list(lab.folder.glob("*.spool")), "the spool to reach the disk")
    assert file.stat().st_mode & 0o077 == 0
    host.plug()
    coordinator.wait_for_ticks("far", 10_000)
    wait_for(lambda: not list(lab.folder.glob("*.spool")), "the spool to empty")
    coordinator.stop()
    assert all(len(node["covered"]) == 1 for node in coordinator.run.summary["nodes"])
    assert_seamless(coordinator.run, 1_000_000)


@pytest.mark.parametrize("bound", ["size", pytest.param("disk", marks=pytest.mark.full)])
def test_past_the_spools_bound_the_gap_is_counted_and_shown(
    lab, restless, small_disk, address, bound
):
    first = lab.coordinator("--rate", 1000, listen=address)
    flags = ["--spool", small_disk, "--spool-size", 0.02 if bound == "size" else 0.08]
    if bound == "disk":
        fill(small_disk)
    agent = first.agent("node", restless.pid, flags=flags, prefix=Host(lab).prefix)
    first.wait_for_ticks("node", 1)
    first.process.kill()
    words = "the spool is full" if bound == "size" else "No space left on device; the oldest"
    wait_for(lambda: words in agent.log(), "the agent's complaint", 60)
    second = lab.coordinator(listen=address)
    second.wait_for_ticks("node", 1)
    complaint = second.stop(status=3).stderr
    (node,) = second.run.summary["nodes"]
    (_, gap_start), (gap_end, _) = node["covered"]
    assert node["lost_seconds"] == pytest.approx(gap_end - gap_start, abs=0.01) != 0
    assert f"node node dropped {node['lost_seconds']:.1f} s" in complaint
    assert second.run.report("--state", "all")["seconds"] == pytest.approx(
        node["covered_seconds"], abs=0.2
    )


def test_a_full_disk_stops_the_coordinator_and_costs_no_sample(lab, restless, small_disk):
    address, out = free_address(), small_disk / "run"
    first = lab.coordinator("--rate", 200, listen=address, out=out)
    first.agent("node", restless.pid)
    first.wait_for_ticks("node", 1)
    fill(small_disk)
    assert first.process.wait(20) == 1
    assert "is full" in first.process.log() and "resume" in first.process.log()
    assert first.run.report("--state", "all")["seconds"] > 0.8  # the first tick may be late

    (small_disk / "ballast").unlink()
    second = lab.coordinator(listen=address, out=out)
    second.wait_for_ticks("node", 1)
    second.stop()
    assert_seamless(second.run, 5_000_000)


def test_a_node_cut_off_at_the_stop_keeps_its_data_out_of_the_next_run(lab, act, address):
    first, host = lab.coordinator(out="first", listen=address), Host(lab)
    agent = first.agent("node", act("idle").pid, prefix=host.prefix)
    first.wait_for_ticks("node", 1)
    host.unplug()
    assert "node node did not answer" in first.stop("--timeout", 2, status=3).stderr
    second = lab.coordinator("--paused", out="second", listen=address)
    host.plug()
    wait_for(second.nodes, "the agent")
    second.stop()
    assert second.run.summary["samples"] == 0 and "of the previous run" in agent.log()


def test_a_killed_agent_loses_its_last_second_and_rejoins_as_the_same_node(lab, act, address):
    coordinator, host, job = lab.coordinator(listen=address), Host(lab), act("on_demand")
    agent = coordinator.agent("node", job.pid, prefix=host.prefix)
    coordinator.wait_for_ticks("node", 101)
    killed_at = coordinator.status()["seconds"]
    agent.kill()
    coordinator.agent("node", job.pid, prefix=host.prefix)
    print(file=job.stdin, flush=True)
    assert job.stdout.readline()
    coordinator.wait_for_ticks("node", 101)
    assert "node node lost its agent 1 time" in coordinator.stop().stderr
    (node,) = coordinator.run.summary["nodes"]
    assert len(node["processes"]) == 1 and node["covered"][0][1] > killed_at - 1.1
    assert coordinator.run.samples("spin") > 50 and job.poll() is None


@pytest.mark.full
def test_a_stalled_coordinator_keeps_its_nodes(lab, act):
    coordinator = lab.coordinator("--nodes", 1)
    agent = coordinator.agent("chosen", act("idle").pid)
    coordinator.wait_for_ticks("chosen", 1)
    coordinator.agent("spare", act("idle").pid)
    coordinator.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: "lost the coordinator" in agent.log(), "the agent to give up")
    coordinator.process.send_signal(signal.SIGCONT)
    coordinator.wait_for_ticks("chosen", 1000)
    coordinator.stop()
    assert_seamless(coordinator.run, 10_000_000)
    assert set(coordinator.run.rows("--by", "node", "--state", "all")) == {"chosen"}


def test_clones_of_one_host_stay_apart_through_a_restart(lab, act, address):
    first, jobs = lab.coordinator(listen=address), [act("idle") for _ in range(3)]
    for job in jobs:
        first.agent(None, job.pid, prefix=Host(lab, "clone").prefix)
    wait_for(lambda: len(first.nodes()) == 3, "the clones")
    before = {name: set(first.processes(name)) for name in ["clone", "clone#2", "clone#3"]}
    assert sorted(pid for pids in before.values() for pid in pids) == [job.pid for job in jobs]
    first.process.kill()
    second = lab.coordinator(listen=address)
    for name in before:
        second.wait_for_ticks(name, 1)
    assert {name: set(second.processes(name)) for name in second.nodes()} == before


@pytest.mark.full
@pytest.mark.parametrize("is_contained", [False, True])
def test_two_agents_that_see_one_process_count_it_once(lab, act, isolated, is_contained):
    coordinator = lab.coordinator()
    container = ["unshare", "--pid", "--fork", "--mount-proc"] * is_contained
    job = act("idle", prefix=container)
    if is_contained:
        pid = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().strip()
        inner = coordinator.agent("inner", 1, prefix=["nsenter", "-t", pid, "--pid", "--mount"])
    else:
        inner = coordinator.agent("inner", job.pid)
    coordinator.wait_for_ticks("inner", 1)
    coordinator.agent("outer", job.pid)
    coordinator.wait_for_ticks("outer", 1)
    assert "elsewhere" in coordinator.control("status").stdout
    assert coordinator.nodes()["outer"]["samples"] == 0

    lab.kill(inner)
    wait_for(lambda: coordinator.nodes()["outer"]["samples"], "the other agent to take over")
    coordinator.stop("--timeout", 0.1, status=3)
    assert coordinator.run.report("--state", "all")["seconds"] < coordinator.run.summary["seconds"]


def test_two_runs_may_sample_one_process(lab, act):
    job, coordinators = act("idle"), [lab.coordinator(out=out) for out in "ab"]
    for coordinator in coordinators:
        coordinator.agent("node", job.pid)
        wait_for(lambda each=coordinator: each.status()["samples"], "samples")
