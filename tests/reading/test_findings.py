"""Recordings of real Ray and Dask jobs, each with one problem planted or with none."""

import json
import re
import sys

import pytest

from support.runs import profctl
from support.tools import TARGETS, line_of

MIB = 1 << 20


def among_the_first_three(run, kind):
    findings = run.report()["findings"]
    found = [finding for finding in findings[:3] if finding["kind"] == kind]
    assert found, findings
    return found[0]


@pytest.mark.parametrize(
    "job, kind, mark, words",
    [
        ("dask, numpy call", "hotspot", "order", "in sort (_core/fromnumeric.py)"),
        ("dask, slow server", "serial-waits", "download", "waits for I/O"),
        ("dask, stalled read", "straggler", "download", "task ordinary-"),
        ("dask, distant worker", "straggler", "download", "fetch tasks take"),
        ("dask, threaded worker", "gil", "score", "dask-worker"),
        ("dask, many objects", "memory", "list_rows", "in task list_rows"),
        ("dask, hoarding workers", "memory", "remember", "grows steadily"),
        ("dask, records as result", "serialization", None, "pickling"),
        ("dask, own pickling", "serialization", "snapshot", "in task snapshot"),
        ("dask, serial steps", "idle", "order", "2 workers are idle"),
        ("dask, crumbs", "small-tasks", None, "such as abs"),
        ("dask, streaming", "gpu-starved", "download", "GPU 0 is idle"),
        ("dask, native threads", "cpu-starved", None, "they want"),
        ("dask, crashed", "death", "crash", "SIGABRT"),
        ("ray, python loop", "hotspot", "score", "in task ordinary"),
        ("ray, large input", "straggler", "parse", "the median of 12 ordinary tasks"),
        ("ray, slow rank", "straggler", "parse", "holds up 2 others"),
        ("ray, threaded actor", "gil", "parse", "ray-actor"),
        ("ray, pool in a task", "gil", "score", "in task fan_out"),
        ("ray, large array", "memory", "stack_images", "such tasks"),
        ("ray, hoarding actor", "memory", "remember", "grows steadily"),
        ("ray, records as argument", "serialization", None, "clinic.py"),
        ("ray, serial start", "idle", "parse", "ray-driver"),
        ("ray, decoding", "gpu-starved", "parse", "GPU 0 is idle"),
        ("ray, crowded", "cpu-starved", None, "they want"),
        ("ray, killed", "death", "vanish", "in task vanish"),
    ],
)
def test_a_planted_problem_is_found(recorded, job, kind, mark, words):
    finding = among_the_first_three(recorded(job), kind)
    assert words in finding["message"] and finding["evidence"]
    if mark:
        assert finding["file"].endswith("/ailments.py")
        assert finding["line"] == line_of("ailments.py", mark)
        assert f"ailments.py:{finding['line']}" in finding["message"]


@pytest.mark.parametrize(
    "job",
    [f"dask, {job}" for job in ["even", "uneven", "at rest", "a moment", "busy gpu"]]
    + [f"ray, {job}" for job in ["even", "uneven", "at rest", "equal ranks", "threads that wait"]]
    + ["dask, native threads", "ray, crowded"],
)
def test_a_healthy_job_raises_no_alarm(recorded, job):
    assert [f for f in recorded(job).report()["findings"] if f["severity"] == "problem"] == []


def test_a_slow_node_is_named(recorded):
    finding = among_the_first_three(recorded("dask, distant worker, a node each"), "straggler")
    assert (finding["node"], finding["function"]) == ("far", "download") and "pid" not in finding
    assert finding["evidence"]["seconds"] == pytest.approx(0.28, rel=0.2)
    assert finding["evidence"]["usual_seconds"] == pytest.approx(0.08, rel=0.3)


@pytest.mark.parametrize(
    "job, words",
    [
        ("dask, python loop, one node", "1 of 2 nodes stood by"),
        ("ray, python loop, one target", "raise --max-targets"),
    ],
)
def test_a_part_that_was_not_sampled_is_named(recorded, job, words):
    assert words in among_the_first_three(recorded(job), "coverage")["message"]


def test_a_finding_says_that_it_rests_on_a_part(recorded):
    finding = recorded("dask, python loop, one node").report()["findings"][0]
    assert "Only 1 of 2 nodes were sampled." in finding["detail"]


def test_a_leak_has_its_rate_and_every_fall_is_charged(recorded):
    run = recorded("ray, hoarding actor")
    evidence = among_the_first_three(run, "memory")["evidence"]
    (calls,) = [row for row in run.report("--by", "task")["rows"] if "count" in row]
    assert calls["max_seconds"] < 4 * calls["median_seconds"]  # no calls were taken for one
    leaked = 2 * MIB * calls["count"]
    assert evidence["leak_bytes_per_second"] == pytest.approx(leaked / 5.5, rel=0.3)
    rows = profctl("rows", run.folder).stdout.splitlines()
    assert sum(json.loads(row)["growth_bytes"] for row in rows) == pytest.approx(leaked, rel=0.4)


def test_tables_of_tasks_and_of_the_jobs_own_functions(recorded):
    run = recorded("dask, large input")
    tasks = run.rows("--by", "task")["ordinary"]
    assert (tasks["count"], tasks["p99_seconds"]) == (12, tasks["max_seconds"])
    assert tasks["median_seconds"] == pytest.approx(0.18, abs=0.05)
    assert tasks["max_seconds"] == pytest.approx(1.8, abs=0.15)
    assert tasks["peak_memory_bytes"] > 20 * MIB

    plain, whole = (run.report("--state", "all", *more) for more in [[], ["--plumbing"]])
    assert len(plain["rows"]) < 25 < len(whole["rows"])
    assert not any("/distributed/" in row.get("file", "") for row in plain["rows"])
    assert sum(row["self_seconds"] for row in plain["rows"]) == pytest.approx(whole["seconds"])
    assert "[Dask plumbing]" in run.rows()


def test_runs_of_unlike_sizes_are_compared_task_for_task(recorded):
    jobs = ["python loop", "numpy call", "more python loops"]
    runs = [recorded(f"dask, {job}").folder for job in jobs]
    same = json.loads(profctl("diff", runs[0], runs[2], "--json", "--fail-over", 10).stdout)
    assert same["per"] == "task" and same["total"]["verdict"] in ("same", "unclear")
    assert [(row["a_count"], row["b_count"]) for row in same["tasks"] if "a_count" in row] == [
        (8, 14)
    ]
    found = json.loads(profctl("diff", runs[1], runs[2], "--json").stdout)["functions"][:2]
    assert {row["name"]: row["verdict"] for row in found} == {"order": "shrank", "score": "grew"}


def test_a_rank_that_is_slow_by_waiting_is_told_from_those_that_wait_for_it(recorded):
    finding = among_the_first_three(recorded("waiting rank"), "straggler")
    assert (finding["evidence"]["rank"], finding["function"]) == ("2", "read_shard")
    assert "holds up 3 others, which wait in meet" in finding["message"]


def test_record_closes_with_the_findings(lab):
    job = ["--", sys.executable, TARGETS / "mix.py", 1]
    said = profctl("record", "--out", lab.folder / "a", *job, "rest=1.5 parse=.3").stderr
    assert re.search(r"FUNCTION\n(.*\n)+\d. hotspot: rest \(targets/mix.py:\d+\).*asleep", said)


def test_most_of_a_short_job_is_a_hotspot_even_if_that_is_under_a_second(lab):
    job = ["--", sys.executable, TARGETS / "mix.py", 1, "rest=.8 parse=.35"]
    said = profctl("record", "--out", lab.folder / "a", *job).stderr
    assert "hotspot: rest " in said and "no one function" not in said


@pytest.mark.parametrize("name", ["brief", "sparse"])
def test_a_run_with_few_samples_has_no_findings(recorded, name):
    assert recorded(name).report()["findings"] == []
