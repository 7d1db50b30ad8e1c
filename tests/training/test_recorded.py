"""Recordings of real PyTorch jobs, each with one fault planted or with none."""

import json

import pytest

from support.runs import profctl
from support.tools import line_of
from support.training import steps


def problems(run):
    """Without those of the machine that the job was recorded on."""
    findings = run.report()["findings"]
    return [f for f in findings if f["severity"] == "problem" and f["kind"] != "cpu-starved"]


def check(finding, kind, rank, mark, words, script="loop.py"):
    assert (finding["kind"], finding["evidence"].get("rank")) == (kind, rank), finding
    assert all(each in finding["message"] for each in words), finding["message"]
    if mark:
        assert finding["line"] == line_of(f"training/{script}", mark), finding
        assert f"{script}:{finding['line']}" in finding["message"]


@pytest.mark.parametrize(
    ("job", "kind", "rank", "mark", "words"),
    [
        ("slow rank", "straggler", "1", "augment", ["rank 1", "2 other ranks", "in backward"]),
        ("slow data", "data-wait", None, "fetch", ["each of the 2 ranks", "loader workers"]),
        ("one slow loader", "straggler", "1", "fetch", ["rank 1", "its loader worker"]),
        ("stalls", "stall", "0", "write", ["rank 0", "every 25 steps", "4 times: steps 24, 49"]),
        ("scoring", "stall", None, "score", ["every rank", "every 30 steps", "running the model"]),
        ("slowdown", "slowdown", "1", "augment", ["slower at step 40", "rank 1"]),
        ("mismatch", "hang", "2", "backward", ["step 20", "ranks 0 and 1 are in barrier"]),
        ("spinning rank", "hang", "1", "poll", ["rank 0 is in barrier", "spinning"]),
        ("dead rank", "hang", "1", None, ["ranks 0 and 2", "rank 1", "has died", "SIGKILL"]),
        ("stuck loader", "hang", None, "loader", ["waiting for data", "asleep in Rows."]),
    ],
)
def test_the_first_finding_names_the_cause(recorded, job, kind, rank, mark, words):
    check(recorded(f"training {job}").report()["findings"][0], kind, rank, mark, words)


@pytest.mark.parametrize("job", ["slow rank", "slow data", "one slow loader", "slowdown"])
def test_one_cause_is_one_finding(recorded, job):
    (finding,) = problems(recorded(f"training {job}"))
    assert finding["saving_seconds"] > 1


def test_each_periodic_stall_is_told(recorded):
    (_, second) = [f for f in problems(recorded("training stalls")) if f["kind"] == "stall"]
    check(second, "stall", "1", "collect", ["every 20 steps", "collecting garbage"])


def test_stalls_with_different_causes_are_told_apart(recorded):
    stalls = [f for f in problems(recorded("training scoring")) if f["kind"] == "stall"]
    assert [(f["function"], f["evidence"]["count"]) for f in stalls] == [
        ("score", 4),
        ("write_out", 4),
    ]


def test_recompiling_is_counted(recorded):
    first = recorded("training recompiles").report()["findings"][0]
    check(first, "recompile", None, "compiled", ["6 times", "steps 0 to 5"], "frameworks.py")


def test_threads_that_wait_for_each_other_hang(recorded):
    first = recorded("training deadlock").report()["findings"][0]
    check(first, "hang", None, "second", ["buyer", "seller"], "deadlock.py")


@pytest.mark.parametrize("job", ["long scoring", "idle threads"])
def test_long_work_or_idleness_is_no_hang(recorded, job):
    assert "hang" not in [f["kind"] for f in recorded(f"training {job}").report()["findings"]]


def test_a_healthy_job_has_no_problem_and_says_so(recorded):
    run = recorded("training healthy")
    assert not problems(run)
    (note,) = (finding for finding in run.report()["findings"] if finding["kind"] == "training")
    assert note["severity"] == "note" and "300 steps" in note["message"]


def test_steps_have_ranks_phases_and_explanations(recorded):
    run = recorded("training stalls")
    found = steps(run)
    assert [(r["rank"], r["steps"], r["last_step"]) for r in found["ranks"]] == [
        (0, 100, 99),
        (1, 100, 99),
    ]
    assert found["ranks"][0]["phase_seconds"]["other"] == pytest.approx(4 * 0.4, rel=0.1)
    assert found["ranks"][1]["waiting_seconds"] > 1
    saves = {(s["step"], s["rank"]) for s in found["slowest"] if s.get("function") == "write_out"}
    assert saves >= {(24, 0), (49, 0), (74, 0)}
    assert "more in write_out (training/loop.py" in profctl("steps", run.folder).stdout
    assert [rank["rank"] for rank in steps(run, "--rank", 1)["ranks"]] == [1]


def test_the_report_by_phase_agrees_with_the_steps(recorded):
    run = recorded("training healthy")
    rows = run.rows("--by", "phase", "--state", "all", "--rank", 0)
    for phase in "forward", "backward":
        in_steps = steps(run)["ranks"][0]["phase_seconds"][phase]
        assert rows[phase]["self_seconds"] == pytest.approx(in_steps, abs=0.05)


def test_steps_are_on_the_timeline_and_in_a_comparison(recorded):
    run = recorded("training slow rank")
    assert {event["name"] for event in run.events("step")} == {f"step {n}" for n in range(60)}
    run = recorded("training slowdown")
    at = run.report()["findings"][0]["from_seconds"]
    step = json.loads(profctl("diff", run.folder, "--at", f"{at:.3f}s", "--json").stdout)["step"]
    assert step["b_seconds"] - step["a_seconds"] == pytest.approx(0.05, rel=0.25)


def test_a_run_with_no_steps_says_so(recorded):
    run = recorded("brief")
    assert steps(run) == {"ranks": [], "slowest": []}
    assert "No training step" in profctl("steps", run.folder).stdout


@pytest.mark.parametrize("job", ["training recompiles", "training slow rank"])
def test_the_rank_that_is_shown_can_be_selected(recorded, job):
    run = recorded(job)
    first = steps(run)["ranks"][0]
    assert first["rank"] == 0
    assert steps(run, "--rank", 0)["ranks"] == [first]
    assert "of that rank" in profctl("steps", run.folder, "--rank", 9).stdout
