import json
from xml.etree import ElementTree

import pytest

from support.runs import profctl

approx = pytest.approx


def diff(*arguments, **options):
    found = json.loads(profctl("diff", "--json", *arguments, **options).stdout)
    found["changed"] = {
        f["name"]: f["verdict"] for f in found["functions"] if f["verdict"] in ("grew", "shrank")
    }
    found["changed"].pop("<module>", None)
    return found


def function(found, name):
    return next(row for row in found["functions"] if row["name"] == name)


@pytest.fixture
def runs(recorded):
    """The same job from other files and at other rates, and once with a change."""
    return [recorded(name).folder for name in ["first", "again", "changed"]]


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


def test_a_renamed_script_is_known_beside_the_modules_that_it_imports(recorded):
    old, new = recorded("old name"), recorded("new name")
    drawn = profctl("diff", old.folder, new.folder, "-o", "-").stdout
    assert "(slow.py)" in drawn and drawn.count("<title>parse ") == 1


def test_a_longer_look_at_a_steady_job_is_no_change(recorded):
    found = diff(recorded("short look").folder, recorded("long look").folder, "--fail-over", 10)
    assert (found["per"], found["changed"]) == ("second", {})


def test_a_node_against_the_rest_and_before_against_after(recorded):
    run, expected = recorded("three nodes").folder, {"fetch": "grew", "rest": "shrank"}
    (process,) = recorded("three nodes").rows("--by=process", "--state=all", "--node=c").values()
    for part in [["--b-node", "c"], ["--b-pid", process["pid"]], ["--b-label", "kind=c"]]:
        found = diff(run, *part, "--from", 3.5)
        assert found["changed"] == expected
        assert function(found, "fetch")["b_seconds"] == approx(
            5 * function(found, "fetch")["a_seconds"], rel=0.4
        )
    assert diff(run, "--b-node", "c", "--to", 2.5)["changed"] == {}
    assert diff(run, "--a-node", "a", "--b-node", "b")["changed"] == {}
    assert diff(run, "--at", 3, "--node", "c")["changed"] == expected


def test_nodes_that_stood_by_and_pauses_are_allowed_for(recorded):
    run = recorded("standby and pause")
    (first, _), (_, last) = run.report()["coverage"][0]["covered"]
    found = diff(run.folder, recorded("at rest").folder, "--per", "run")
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
