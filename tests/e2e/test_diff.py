import json
import shutil
import sys
from xml.etree import ElementTree

import pytest

from support.runs import profctl, record, watch
from support.tools import TARGETS

approx = pytest.approx
pytestmark = pytest.mark.sampling_statistics


def diff(*arguments, **options):
    found = json.loads(profctl("diff", "--json", *arguments, **options).stdout)
    found["changed"] = {
        f["name"]: f["verdict"] for f in found["functions"] if f["verdict"] in ("grew", "shrank")
    }
    found["changed"].pop("<module>", None)
    return found


def function(found, name):
    return next(row for row in found["functions"] if row["name"] == name)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """The same job from other files and at other rates, and once with a change."""
    folder = tmp_path_factory.mktemp("runs")
    jobs = {
        "first": (100, "parse=.12 score=.2 rest=.06"),
        "again": (470, "parse=.12 score=.2 rest=.06"),
        "changed": (230, "parse=.24 score=.2 fetch=.06"),
    }
    for name, (rate, parts) in jobs.items():
        script = shutil.copy(TARGETS / "mix.py", folder / f"{name}.py")
        record(folder / name, "--rate", rate, "--", sys.executable, "-S", script, 4, parts)
    return [folder / name for name in jobs]


def test_a_change_is_told_from_noise_whatever_the_rates(runs):
    first, again, changed = runs
    same = diff(first, again, "--fail-over", "10%")
    assert (same["per"], same["changed"], same["total"]["verdict"]) == ("run", {}, "same")
    assert function(same, "score")["change_seconds"] == approx(0, abs=0.07)

    found = diff(first, changed)
    assert found["changed"] == {"parse": "grew", "fetch": "grew", "rest": "shrank"}
    assert function(found, "parse")["change_seconds"] == approx(0.48, abs=0.08)
    assert found["total"]["change_seconds"] == approx(0.48, abs=0.1)
    assert diff(first, changed, "--state", "running")["changed"] == {"parse": "grew"}


def test_fail_over_is_of_the_first_runs_time(runs):
    first, _, changed = runs
    failed = profctl("diff", first, changed, "--fail-over", " 10 % ", status=1)
    assert "parse grew by" in failed.stderr and "The job's time grew" in failed.stdout
    profctl("diff", first, changed, "--fail-over", 50)
    profctl("diff", changed, first, "--fail-over", 10)


def test_the_flame_graph_shows_what_is_new_and_what_is_gone(runs, tmp_path):
    profctl("diff", runs[0], runs[2], "-o", tmp_path / "diff.svg")
    boxes = ElementTree.parse(tmp_path / "diff.svg").iterfind("{*}g")
    fills = {b.find("{*}title").text.split()[0]: b.find("{*}rect").get("fill") for b in boxes}
    assert fills["parse"].startswith("hsl(22,90%") and fills["fetch"] == "hsl(22,90%,58%)"
    assert fills["rest"] == "hsl(208,90%,58%)" and ",0%," in fills["score"]


def test_a_renamed_script_is_known_beside_the_modules_that_it_imports(tmp_path):
    (tmp_path / "slow.py").write_text("import time; time.sleep(0.1)")
    for name in "old", "new":
        script = tmp_path / f"{name}.py"
        script.write_text("import slow\n" + (TARGETS / "mix.py").read_text())
        record(tmp_path / name, "--", sys.executable, "-S", script, 1, "parse=.2")
    drawn = profctl("diff", tmp_path / "old", tmp_path / "new", "-o", "-").stdout
    assert "(slow.py)" in drawn and drawn.count("<title>parse ") == 1


def test_a_longer_look_at_a_steady_job_is_no_change(lab):
    job = lab.target(sys.executable, "mix.py", 1000, "parse=.01 rest=.02")
    found = diff(watch(lab, job, 1).folder, watch(lab, job, 2.5).folder, "--fail-over", 10)
    assert (found["per"], found["changed"]) == ("second", {})


def test_a_node_against_the_rest_and_before_against_after(lab):
    coordinator = lab.coordinator()
    usual = "rest=.05 fetch=.01"
    for name in ["a", "b", "c"]:
        words = f"50 {usual} then 1000 rest=.01 fetch=.05" if name == "c" else f"1000 {usual}"
        job = lab.target(sys.executable, "mix.py", words)
        coordinator.agent(name, job.pid, flags=["--label", f"kind={name}"])
    coordinator.wait_for_ticks("c", 480)
    coordinator.stop()
    run, expected = coordinator.run.folder, {"fetch": "grew", "rest": "shrank"}
    for part in [["--b-node", "c"], ["--b-pid", job.pid], ["--b-label", "kind=c"]]:
        found = diff(run, *part, "--from", 3.5)
        assert found["changed"] == expected
        assert function(found, "fetch")["b_seconds"] == approx(
            5 * function(found, "fetch")["a_seconds"], rel=0.4
        )
    assert diff(run, "--b-node", "c", "--to", 2.5)["changed"] == {}
    assert diff(run, "--a-node", "a", "--b-node", "b")["changed"] == {}
    assert diff(run, "--at", 3, "--node", "c")["changed"] == expected


def test_nodes_that_stood_by_and_pauses_are_allowed_for(lab):
    jobs = [lab.target(sys.executable, "mix.py", 1000, "rest=.03") for _ in range(2)]
    coordinator = lab.coordinator("--nodes", 1)
    for name, job in zip("ab", jobs):
        coordinator.agent(name, job.pid)
        coordinator.wait_for_targets(name)
    coordinator.wait_for_ticks("a", 1)
    coordinator.control("pause")
    other = watch(lab, jobs[1], 1.5)
    coordinator.control("resume")
    coordinator.wait_for_ticks("a", 1)
    coordinator.stop()
    (first, _), (_, last) = coordinator.run.summary["nodes"][0]["covered"]
    found = diff(coordinator.run.folder, other.folder, "--per", "run")
    assert found["total"]["a_seconds"] == approx(2 * (last - first), rel=0.05)


@pytest.mark.parametrize(
    "words, status, complaint",
    [
        ([], 2, "give a second run"),
        (["nowhere"], 1, "nowhere"),
        (["--b-node", "z"], 1, "has no node 'z'"),
        (["--at", "1h"], 1, "B has no samples"),
        (["--at", 1, "--per", "task"], 1, "needs a kind of task"),
        (["--b-from", 2, "--b-to", 1], 2, "must be before"),
        (["--at", 1, "--fail-over", "lots"], 2, "--fail-over"),
    ],
)
def test_what_cannot_be_compared_is_said(runs, words, status, complaint):
    assert complaint in profctl("diff", runs[0], *words, status=status).stderr
