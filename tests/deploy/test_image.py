"""The image of deploy/Dockerfile, and jobs in containers, under podman."""

import json

import pytest

from support.link import TOKEN
from support.node import Node, Podman, has_jobs_source
from support.processes import Lab
from support.runs import Run
from support.tools import BIN, wait_for

pytestmark = pytest.mark.full

MIB = 1 << 20
# As in docs/containers.md.
AGENT = ["--pid=host", "--user=0", "--cap-add=SYS_PTRACE", "--cap-add=DAC_READ_SEARCH"]


@pytest.fixture(scope="module")
def podman(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("image")) as lab, Node(lab) as node:
        yield Podman(node, "job", "profcoord")


@pytest.fixture(scope="module")
def jobs(podman):
    """One is another user's, and the other that of a user namespace."""
    limits = ["--cpus=0.25", "--memory=200m", "job:test", "python3", "/app/train.py"]
    mapping = [f"--{kind}map=0:100000:65536" for kind in ["uid", "gid"]]
    return {podman.start(*limits)[:12], podman.start(*mapping, *limits)[:12]}


def check(run, jobs):
    processes = run.processes().values()
    assert {process["labels"]["container.id"] for process in processes} == jobs
    assert run.rows("--by", "label:container.id").keys() == jobs
    counters = {(c["name"], c.get("pid")): c for c in run.report()["counters"]}
    for process in processes:
        assert process["memory_limit_bytes"] == 200 * MIB
        assert counters["cpu", process["pid"]]["limit"] == 0.25
    assert has_jobs_source(run)


def test_the_host_reads_jobs_in_containers(podman, jobs):
    node = podman.node
    pids = [podman("inspect", "--format={{.State.Pid}}", job).strip() for job in jobs]
    node.run(BIN / "profctl", "record", "--out=host", "--duration=3", *[f"--pid={p}" for p in pids])
    check(Run(node.lab.folder / "host"), jobs)


def test_the_images_coordinator_and_agent_read_other_containers(podman, jobs):
    token = f"--env=PROFCOORD_TOKEN={TOKEN}"
    coordinator = podman.start(token, "--volume=runs:/runs", "profcoord:test")
    own_cgroups = "--cgroupns=private"  # which is the default with version 2
    agent = podman.start(token, *AGENT, own_cgroups, "profcoord:test", "profagent", "--node=node")

    def ticks():
        status = podman("exec", coordinator, "profctl", "status", "--json", check=False)
        return sum(node["ticks"] for node in json.loads(status)["nodes"]) if status else 0

    wait_for(lambda: ticks() > 300, "samples")
    for container in [coordinator, agent]:
        podman("stop", "--time=60", container)
        assert podman("wait", container) == "0\n"
    podman.node.run("cp", "-r", "/var/lib/containers/storage/volumes/runs/_data", "runs")
    (folder,) = podman.node.lab.folder.glob("runs/*")
    assert Run(folder).summary["complete"] and (folder / "report.html").exists()
    check(Run(folder), jobs)


def test_the_image_makes_a_token_if_it_is_given_none(podman):
    coordinator = podman.start("profcoord:test", "profcoord", "--listen=127.0.0.1:7000")
    status = ["exec", coordinator, "profctl", "status", "--coordinator=127.0.0.1:7000"]
    wait_for(lambda: podman(*status, check=False), "its answer")
