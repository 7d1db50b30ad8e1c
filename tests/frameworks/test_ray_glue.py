"""profcoord.ray.profile()."""

import json
import sys

import pytest

from support import leaks
from support.clusters import BARE, EQUIPPED
from support.processes import running
from support.runs import Run
from support.tools import TARGETS, wait_for


def drive(lab, *words):
    return lab.start(sys.executable, TARGETS / "own_ray.py", *words, env=EQUIPPED)


def check_everything_is_gone():
    wait_for(lambda: not running("profagent") + running("profcoord"), "the programs to end")


def check_a_killed_driver(lab, address):
    driver = drive(lab, "killed", address)
    assert driver.stdout.readline(), driver.log()
    run = Run(lab.folder / "run-2")
    wait_for(lambda: len(run.query("SELECT * FROM nodes")) == 2, "both nodes")
    print(file=driver.stdin, flush=True)
    assert driver.wait() == -9
    check_everything_is_gone()
    assert sorted((n["head"], n["sampled"]) for n in run.summary["nodes"]) == [(0, 0), (1, 1)]
    assert run.samples("in_driver") > 10


@pytest.mark.full
def test_nodes_that_lack_the_package_are_profiled_though_they_join_late(lab, cluster_lab):
    head = lab.start(sys.executable, TARGETS / "ray_cluster.py", "head", env=BARE)
    address = head.stdout.readline().strip()
    driver = drive(lab, "whole", address)
    assert driver.stdout.readline() == "waiting for a GPU\n", driver.log()
    lab.target(sys.executable, "ray_cluster.py", "worker", address, env=BARE)
    answer = json.loads(driver.stdout.readline() or pytest.fail(driver.log()))
    assert driver.wait() == 0 and "profcoord" not in driver.log(), driver.log()
    check_everything_is_gone()

    run = Run(answer["path"])
    first, late = run.summary["nodes"]
    assert (first["head"], late["head"], late["gpus"]) == (True, False, 1)
    assert run.summary["complete"]
    for name in ["in_driver", "hot_in_actor", "in_pipeline"]:
        assert run.samples(name, "--node", first["name"]) > 10
    assert run.samples("hot_on_worker", "--node", late["name"]) > 50
    assert not run.samples("hot_on_worker", "--node", first["name"])
    assert not any("profcoord" in name for name in run.rows("--by", "task"))
    (launcher,) = [p for p in late["processes"] if p["title"] in ("ray::profcoord", "ray::IDLE")]
    assert not run.stacks("--pid", launcher["pid"])
    check_a_killed_driver(lab, address)


@pytest.mark.full
@pytest.mark.parametrize("way", ["local", pytest.param("as_under_yama", marks=pytest.mark.full)])
def test_a_local_cluster_may_be_shut_down_within_the_block(lab, cluster_lab, way):
    driver = drive(lab, way)
    assert driver.stdout.read() == f"hooked: yes {way != 'local'}\n", driver.log()
    assert driver.wait() == 0 and "profcoord" not in driver.log(), driver.log()
    run = Run(lab.folder / "run")
    for name in ["hot_on_head", "in_nested", "hot_in_actor", "Model.anew"]:
        assert run.samples(name) > 20
    check_everything_is_gone()


@pytest.mark.full
def test_on_a_shared_cluster_only_the_callers_job_is_recorded(lab, cluster_lab):
    head = lab.start(sys.executable, TARGETS / "ray_cluster.py", "head", env=BARE)
    address = head.stdout.readline().strip()
    assert drive(lab, "stranger", address).stdout.readline()
    driver = drive(lab, "sharing", address)
    assert driver.wait() == 0 and "profcoord" not in driver.log(), driver.log()
    own, everything = Run(lab.folder / "own"), Run(lab.folder / "all")
    assert own.samples("hot_on_head") > 100 and not leaks.find(own, "of_a_stranger")
    assert own.query("SELECT name FROM ray_tasks") == [("hot_on_head",)]
    assert {"ray_tasks", "blocks"} & leaks.find(everything, "of_a_stranger").keys()
    assert everything.query("SELECT 1 FROM ray_tasks WHERE name = 'of_a_stranger'")
