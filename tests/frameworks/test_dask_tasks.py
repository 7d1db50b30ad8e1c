"""Dask's keys, their memory, and the plugin's exact events."""

import json
import sys

import pytest

from support import leaks
from support.needs import need
from support.tools import CACHE

OF_2023 = pytest.param("2023", marks=pytest.mark.full)


@pytest.fixture
def job(cluster_lab):
    def start(release, *arguments):
        python = sys.executable if release == "current" else CACHE / "dask-2023/bin/python"
        need(release == "current" or python.exists(), "Dask 2023.5, which tests/run.sh installs")
        return cluster_lab.target(python, "dask_tasks.py", *arguments)

    return start


@pytest.mark.parametrize("release", ["current", OF_2023])
@pytest.mark.parametrize("mode", ["processes", pytest.param("threads", marks=pytest.mark.full)])
def test_each_thread_has_its_key(lab, job, release, mode):
    process = job(release, "keys", mode)
    run = lab.profile(process)
    groups = json.loads(process.answer)
    late_ticks = run.summary["nodes"][0]["late_ticks"]
    for function, keys in [
        ("work", list(groups)[0::2]),
        ("rest", list(groups)[1::2]),
        ("serve", ["coroutine-1"]),
        ("bump", ["counter.bump"]),
    ]:
        # The key is read just after the stack, so a task's last sample may lack it.
        counts = run.tasks_of(function)
        assert counts.pop(None, 0) <= len(keys) + late_ticks and set(counts) == set(keys)
    assert set(run.rows("--by", "task", "--state", "all")) >= set(groups.values())

    assert run.export("tasks-csv").startswith(
        "task_key,min_memory_mb,max_memory_mb,added_memory_mb,"
    )
    slices = [e["name"] for e in run.events("task") if e["name"] in groups]
    assert sorted(slices) == sorted(groups)  # one for each run of a task
    assert leaks.find(run, "read-pg://") and not leaks.find(run, "hunter2")
    others = "coroutine", "counter", "read-pg"
    rows = [row for row in run.tasks() if not row["task_key"].startswith(others)]
    assert sorted((row["task_key"], row["task_group"]) for row in rows) == sorted(
        tuple("'" + text if text[0] in "=2" else text for text in pair) for pair in groups.items()
    )
    # A task's ends are known only as well as the ticks around them were on time.
    late = late_ticks / run.summary["rate"]
    for row in rows:
        assert 0.38 - late < row["duration_seconds"] < 1.5 + late and row["overlapping_tasks"] >= 1
        assert 20 < row["min_memory_mb"] <= row["max_memory_mb"] < 500


@pytest.mark.full
def test_tasks_that_end_as_they_are_read_get_no_false_key(lab, job):
    run = lab.profile(job("current", "swarm", "processes"), "--rate", 5000)
    keys = {row["task_key"] for row in run.tasks()}
    assert len(keys) > 50 and keys <= {f"k-{i}" for i in range(3000)}


@pytest.mark.full
@pytest.mark.parametrize("release", ["current", OF_2023])
@pytest.mark.parametrize("mode", ["processes", pytest.param("preload", marks=pytest.mark.full)])
def test_the_plugin_gives_every_task_and_transfer(lab, job, release, mode):
    run = lab.profile(job(release, "events", mode))
    events = {event["name"]: event for event in run.events("dask.task")}
    assert len(events) == 504 and "ValueError" in events["fail"]["args"]["error"]
    (transfer,) = run.events("dask.transfer")
    assert transfer["args"]["first_key"] == "made" and int(transfer["args"]["bytes"]) >= 1 << 20
    assert events["made"]["ts"] < transfer["ts"] < events["used"]["ts"]
    assert transfer["pid"] == events["used"]["pid"] != events["made"]["pid"]

    (sampled,) = [event for event in run.events("task") if event["name"] == "long"]
    assert sampled["ts"] == pytest.approx(events["long"]["ts"], abs=100_000)
    rows = run.tasks()
    assert sorted(row["task_key"] for row in rows) == sorted(events)
    assert {row["source"] for row in rows} == {"exact"}
    assert sum(row["cpu_seconds"] is None for row in rows if row["task_group"] == "tiny") > 400
