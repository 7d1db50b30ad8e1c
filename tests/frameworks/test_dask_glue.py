"""profcoord.dask.profile(), and what stands in for dask-memusage."""

import csv
import sys

import pytest

from support.clusters import BARE, EQUIPPED
from support.needs import need
from support.processes import running
from support.runs import Run
from support.tools import CACHE, TARGETS, wait_for

DASK = [sys.executable, "-m", "dask"]
QUIETLY = ["--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", "scheduler.json"]


def on_host(name):
    return ["unshare", "--uts", "sh", "-c", f'hostname {name} && exec "$@"', "-"]


def start_scheduler(lab, *flags):
    flags = ["--port", 0, "--dashboard-address", "127.0.0.1:0", *flags]
    return lab.start(*DASK, "scheduler", *QUIETLY, *flags, env=EQUIPPED)


def start_worker(lab, name, host):
    flags = ["--resources", f"{name}=1", "--nthreads", 1, "--no-nanny"]
    return lab.start(*on_host(host), *DASK, "worker", *QUIETLY, *flags, env=BARE)


def drive(lab, *words, prefix=(), python=sys.executable):
    return lab.start(*prefix, python, TARGETS / "own_dask.py", *words, env=EQUIPPED)


def check_everything_is_gone():
    wait_for(lambda: not running("profagent") + running("profcoord"), "the programs to end")


@pytest.mark.full
def test_workers_that_lack_the_package_share_an_agent_and_a_far_client_gets_the_run(
    lab, cluster_lab
):
    start_scheduler(lab)
    first = start_worker(lab, "first", "gpu-1")
    client = drive(lab, "whole", "scheduler.json", prefix=on_host("laptop"))
    assert client.stdout.readline(), client.log()
    late = start_worker(lab, "late", "gpu-1")
    output = client.stdout.read()
    assert output.startswith(f"{lab.folder}/copy ") and "True" not in output, client.log()
    assert "profcoord" not in client.log()
    check_everything_is_gone()

    run = Run(lab.folder / "copy")
    nodes = {node["name"]: node for node in run.summary["nodes"]}
    assert len(nodes) == 3 and run.samples("in_client", "--node", "laptop") > 10
    assert {p["pid"] for p in nodes["gpu-1"]["processes"]} == {first.pid, late.pid}
    assert run.samples("hot_on_worker", "--pid", late.pid) > 20
    assert [row["source"] for row in run.tasks()] == ["exact", "exact"]

    assert drive(lab, "killed", "scheduler.json").wait() == -9
    check_everything_is_gone()
    assert Run(lab.folder / "run").summary["complete"]
    assert Run(lab.folder / "run").samples("hot_on_head") > 20


def check_memusage(lab, client, scheduler=None):
    def rows():
        with (lab.folder / "memusage.csv").open(newline="") as file:
            return list(csv.reader(file))

    assert client.stdout.readline(), client.log()
    wait_for(lambda: len(rows()) == 4, "rows while the job runs")
    print(file=client.stdin, flush=True)
    assert client.wait() == 0, client.log()
    if scheduler:
        scheduler.terminate()
        scheduler.wait()
    check_everything_is_gone()
    header, warm, large, quick, *last = rows()
    assert header == ["task_key", "min_memory_mb", "max_memory_mb"]
    assert large[0] == "('large', 0)" and float(large[2]) - float(warm[2]) > 80
    assert quick[0] == "'=quick"
    assert len({key for key, _, _ in last}) == len(last) == 50, client.log()
    assert Run(lab.folder / "memusage.profcoord").summary["complete"]


@pytest.mark.full
@pytest.mark.parametrize(
    "given",
    ["scheduler", *(pytest.param(n, marks=pytest.mark.full) for n in ["client", "connection"])],
)
def test_memusage_rows_appear_as_tasks_finish(lab, cluster_lab, given):
    check_memusage(lab, drive(lab, "memusage", given))


@pytest.mark.full
def test_memusage_with_the_dask_of_2023(lab, cluster_lab):
    python = CACHE / "dask-2023/bin/python"
    need(python.exists(), "Dask 2023.5, which tests/run.sh installs")
    check_memusage(lab, drive(lab, "memusage", "scheduler", python=python))


@pytest.mark.full
def test_memusage_as_a_preload(lab, cluster_lab):
    scheduler = start_scheduler(
        lab, "--preload", "profcoord.dask", "--memusage-csv", "memusage.csv"
    )
    start_worker(lab, "only", "other")
    check_memusage(lab, drive(lab, "tasks", "scheduler.json"), scheduler)
