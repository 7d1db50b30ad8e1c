"""Real Ray and Dask clusters, which are running before the profiler starts."""

import json
import re
import sys
from collections import Counter
from pathlib import Path

import pytest

from support.tools import TARGETS, line_of, wait_for

DASK = Path(sys.executable).with_name("dask")


def roles(coordinator, node, sampled):
    return Counter(
        p["role"] for p in coordinator.processes(node).values() if p["sampled"] == sampled
    )


def assert_hot(run, node, *functions):
    """The node has these planted functions, at their lines, and no other."""
    lines = [
        row
        for row in run.report("--by", "line", "--node", node)["rows"]
        if row["name"].startswith("hot_")
    ]
    assert {row["name"] for row in lines} == set(functions)
    for function in functions:
        top = next(row for row in lines if row["name"] == function)
        assert (top["file"], top["line"]) == (
            str(TARGETS / "planted.py"),
            line_of("planted.py", function),
        )
        assert top["self_seconds"] > 0.5

    events = json.loads(run.export("chrome"))["traceEvents"]
    names = {e["pid"]: e["args"]["name"] for e in events if e.get("name") == "process_name"}
    frames = [event for event in events if event.get("cat") == "python"]
    for function in functions:
        assert {names[e["pid"]].split(":")[0] for e in frames if e["name"] == function} == {node}


@pytest.fixture
def ray_cluster(lab, cluster_lab):
    head = lab.start(sys.executable, TARGETS / "ray_cluster.py", "head")
    address = head.stdout.readline().strip()
    assert address, head.log()
    worker = lab.target(sys.executable, "ray_cluster.py", "worker", address)
    return head, worker, lab.target(sys.executable, "ray_cluster.py", "driver", address)


@pytest.mark.full
def test_ray(lab, ray_cluster):
    head, worker, driver = ray_cluster
    coordinator = lab.coordinator("--nodes", 10, "--sample-gpu", 5)
    coordinator.agent("first", head.pid, driver.pid)
    coordinator.agent("second", worker.pid)
    coordinator.wait_for_ticks("first", 400)
    nodes = coordinator.nodes()
    assert (nodes["first"]["head"], nodes["second"]["head"]) == (True, False)
    assert nodes["second"]["gpus"] >= 1

    first, second = roles(coordinator, "first", True), roles(coordinator, "second", True)
    assert first.pop("ray-worker") and second.pop("ray-worker")
    assert first == {
        "ray-driver": 1,
        "ray-actor": 3,
        "python": 1,
    }  # the last is what started the node
    assert second == {"ray-actor": 1, "python": 1}
    processes = [
        *coordinator.processes("first").values(),
        *coordinator.processes("second").values(),
    ]
    titles = {p["title"]: p["role"] for p in processes}
    assert (
        titles["raylet"] == titles["gcs_server"] == "ray-infra"
        and titles["ray::Model"] == "ray-actor"
    )
    assert {p["role"] for p in processes if not p["sampled"]} <= {"ray-infra", "python-helper"}
    assert any(p["python"] for p in processes if p["role"] == "ray-infra")
    coordinator.stop()
    assert_hot(coordinator.run, "first", "hot_on_head")
    assert_hot(coordinator.run, "second", "hot_on_worker", "hot_in_actor")

    # Idle actors were there first, and must not take the only place.
    narrow = lab.coordinator("--max-targets", 1, out="narrow")
    narrow.agent("narrow", head.pid, driver.pid)
    narrow.wait_for_ticks("narrow", 400)
    assert (
        roles(narrow, "narrow", True).total() == 2 and roles(narrow, "narrow", True)["ray-driver"]
    )
    narrow.stop()
    assert_hot(narrow.run, "narrow", "hot_on_head")

    wide = lab.watch(worker, 1, "--include", "ray-infra")
    assert any("ray-infra" in name for name in wide.rows("--by", "process"))
    check_native_frames(lab, worker)


def check_native_frames(lab, node):
    run = lab.watch(node, 2, "--native", "--include", "raylet")
    raylet = next(p for p in run.processes().values() if p["title"] == "raylet")
    assert [p for p in run.processes().values() if p["role"] == "ray-infra" and p["sampled"]] == [
        raylet
    ]
    assert any(
        "boost::asio" in f.name for frames, _ in run.stacks("--pid", raylet["pid"]) for f in frames
    )
    # Python, Ray's C++, and Python again.
    chains = [";".join(frame.name for frame in frames) for frames, _ in run.stacks()]
    assert any(
        re.search("main_loop;.*ray::core::CoreWorker::ExecuteTask;.*hot_", c) for c in chains
    )


@pytest.mark.full
def test_dask(lab, cluster_lab):
    local = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        "scheduler.json",
    ]
    scheduler = lab.start(DASK, "scheduler", "--port", 0, *local)
    # Dask takes a name that is a number for that number.
    with_nanny = lab.start(DASK, "worker", "--name", 0, *local)
    alone = lab.start(DASK, "worker", "--name", 1, "--no-nanny", *local)
    lab.target(sys.executable, "dask_job.py", "scheduler.json")

    coordinator = lab.coordinator("--nodes", 2)
    for name, process in [("head", scheduler), ("first", with_nanny), ("second", alone)]:
        coordinator.agent(name, process.pid)
    coordinator.wait_for_ticks("second", 200)
    assert {name: n["head"] for name, n in coordinator.nodes().items()} == {
        "head": True,
        "first": False,
        "second": False,
    }
    assert roles(coordinator, "head", True) == {"dask-scheduler": 1}
    assert (
        roles(coordinator, "first", True)
        == roles(coordinator, "second", True)
        == {"dask-worker": 1}
    )
    assert roles(coordinator, "first", False) == {"dask-nanny": 1, "python-helper": 1}
    coordinator.stop()
    assert_hot(coordinator.run, "first", "hot_on_head")
    assert_hot(coordinator.run, "second", "hot_on_worker")


@pytest.mark.full
def test_a_local_dask_cluster_that_starts_under_the_agent(lab, cluster_lab):
    coordinator = lab.coordinator()
    coordinator.agent("node", lab.start(sys.executable, TARGETS / "dask_job.py", "local").pid)
    wait_for(
        lambda: roles(coordinator, "node", True) == {"dask-scheduler": 1, "dask-worker": 2},
        "the roles",
        90,
    )
    assert coordinator.nodes()["node"]["head"]
