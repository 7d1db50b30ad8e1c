"""The image of deploy/Dockerfile, and jobs in containers, under Docker and podman."""

import json
import re
import shlex

import pytest

from support.engines import has_jobs_source, start_docker, start_podman
from support.node import Node
from support.processes import Lab
from support.runs import Run
from support.tools import BIN, ROOT, wait_for

pytestmark = pytest.mark.full

MIB = 1 << 20


@pytest.fixture(scope="module", params=[start_docker, start_podman])
def engine(request, tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("image")) as lab, Node(lab) as node:
        yield request.param(node, "job", "profcoord")


@pytest.fixture(scope="module")
def jobs(engine):
    """Both are another user's. Under podman, the second has a user namespace."""
    job = ["--cpus=0.25", "--memory=200m", "job", "python3", "/app/train.py"]
    mapping = [f"--{kind}map=0:100000:65536" for kind in ["uid", "gid"]]
    second = mapping if "podman" in engine.command else ["--cgroupns=private"]
    return {engine.start(*job)[:12], engine.start(*second, *job)[:12]}


def check(run, jobs):
    processes = run.processes().values()
    assert {process["labels"]["container.id"] for process in processes} == jobs
    assert run.rows("--by", "label:container.id").keys() == jobs
    counters = {(c["name"], c.get("pid")): c for c in run.report()["counters"]}
    for process in processes:
        assert process["memory_limit_bytes"] == 200 * MIB
        assert counters["cpu", process["pid"]]["limit"] == 0.25
    assert has_jobs_source(run, "node")


def test_the_host_reads_jobs_in_containers(engine, jobs):
    pids = [engine("inspect", "--format=--pid={{.State.Pid}}", job).strip() for job in jobs]
    engine.node.run(BIN / "profctl", "record", "--out=host", "--duration=3", *pids)
    check(Run(engine.node.lab.folder / "host"), jobs)


def test_the_documented_coordinator_and_agent_read_other_containers(engine, jobs):
    text = (ROOT / "docs/containers.md").read_text().replace("\\\n", "")
    # The namespace for cgroups is the default with their version 2.
    coordinator, agent = (
        engine("run", "--pull=never", "--cgroupns=private", *shlex.split(line)).strip()
        for line in re.findall(r"(?m)^docker run (.*)", text)
    )

    def ticks():
        status = engine("exec", coordinator, "profctl", "status", "--json", check=False)
        return sum(node["ticks"] for node in json.loads(status)["nodes"]) if status else 0

    wait_for(lambda: ticks() > 300, "samples")
    for container in [coordinator, agent]:
        engine("stop", "--time=60", container)
        assert engine("wait", container) == "0\n"
    volume = engine("volume", "inspect", "--format={{.Mountpoint}}", "runs").strip()
    engine.node.run("cp", "-r", volume, "runs")
    (folder,) = engine.node.lab.folder.glob("runs/*")
    assert Run(folder).summary["complete"] and (folder / "report.html").exists()
    check(Run(folder), jobs)


def test_the_image_makes_a_token_if_it_is_given_none(engine):
    coordinator = engine.start("profcoord", "profcoord", "--listen=127.0.0.1:7000")
    status = ["exec", coordinator, "profctl", "status", "--coordinator=127.0.0.1:7000"]
    wait_for(lambda: engine(*status, check=False), "its answer")
