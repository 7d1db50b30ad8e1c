"""The tasks of an event loop."""

import json

import pytest


def test_samples_carry_the_running_task(lab, act, python):
    run = lab.watch(act("tasks", python=python), 1.5, "--rate", 1000)
    rows = run.rows("--by", "task")
    light, heavy = rows["light"]["self_seconds"], rows["heavy"]["self_seconds"]
    assert heavy > light > 0
    assert run.samples("task:light", "--task", "h*", "--group", "task") == 0


def test_a_task_is_one_run_however_often_it_is_suspended(lab, act, python):
    job = act("suspensions", python=python)
    run = lab.profile(job)
    rows, lengths = run.rows("--by", "task"), json.loads(job.answer)
    assert {name: rows[name]["count"] for name in lengths} == {"often": 1, "late": 1, "twin": 2}
    often, late = rows["often"], rows["late"]
    assert often["suspended_seconds"] > 0.3
    whole = often["suspended_seconds"] + often["self_seconds"]
    assert whole == pytest.approx(often["max_seconds"], abs=0.05)
    # It waits before its first sample, and stays in the loop's list when it is done.
    assert 0.3 + late["self_seconds"] < late["max_seconds"] < lengths["late"] + 0.2
    assert {"often", "late", "twin", "twin #2"} <= {row["task_key"] for row in run.tasks()}
