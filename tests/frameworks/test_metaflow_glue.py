"""--with profcoord."""

import json
import sys

import pytest

from support.flows import MERGE, run_python
from support.runs import Run, profctl, record
from support.tools import TARGETS, wait_for


def test_each_attempt_has_a_card_and_all_merge_into_one_timeline(lab, cluster_lab):
    flow = [TARGETS / "flow.py", "--no-pylint", "run"]
    assert "profcoord " not in run_python(
        lab, *flow, "--with", "profcoord:rate=200", TMPDIR=lab.folder
    )
    assert not list(lab.folder.glob("profcoord-*"))
    assert json.loads(run_python(lab, "-c", MERGE, "PlantedFlow")) == {
        **dict.fromkeys(["start/1", "train/2", "train/3"], ["profile"]),
        "join/4": ["profile", "profile"],
        "end/5": ["profile", "whole_run"],
    }
    run = Run(lab.folder / "merged")
    covered = {node["name"]: node["covered"] for node in run.summary["nodes"]}
    assert covered.keys() >= {"train/2", "train/3", "join/4", "join/4.1", "end/5"}
    assert covered["train/3"][-1][1] < covered["join/4"][0][0] < covered["join/4.1"][0][0]
    assert run.summary["rate"] == 200 and run.samples("PlantedFlow.join", "--node", "join/4") > 20
    assert run.samples("in_pool") > 20 and set(run.rows("--by", "task")) >= {"train", "join", "end"}


@pytest.mark.full
def test_a_profiler_that_fails_fails_no_step(lab, cluster_lab):
    flow = [TARGETS / "remote_flow.py", "--no-pylint", "run"]
    output = run_python(lab, *flow, METAFLOW_DEFAULT_DECOSPECS="profcoord:rate=fast", LOCALLY="1")
    assert "profcoord is not recording" in output and "--rate" in output
    assert "has no recordings" in run_python(lab, "-c", MERGE, "RemoteFlow", status=1)


@pytest.mark.full
def test_a_flow_with_no_glue_has_its_steps_and_tasks(lab, cluster_lab):
    command = [sys.executable, TARGETS / "flow.py", "--no-pylint", "run"]
    environment = {**lab.environment, "USER": "tester"}
    run = record(lab.folder / "run", "--", *command, env=environment, cwd=lab.folder)
    steps = [p["labels"] for p in run.processes().values() if "metaflow.step" in p["labels"]]
    assert {labels["metaflow.flow"] for labels in steps} == {"PlantedFlow"}
    (number,) = {labels["metaflow.run"] for labels in steps}
    assert (lab.folder / ".metaflow" / "PlantedFlow" / number).is_dir()
    attempts = {labels["metaflow.attempt"] for labels in steps if labels["metaflow.step"] == "join"}
    assert attempts == {"0", "1"}

    lines = run.export("raw", "--group", "process,task").splitlines()
    in_train = "\n".join(line for line in lines if "train (" in line)
    assert set(run.tasks_of("train")) == {f"{number}/train/2", f"{number}/train/3"}, in_train
    assert set(run.tasks_of("in_pool")) == {f"{number}/end/5"}
    assert set(run.rows("--by", "task")) >= {"train", "join", "end"}
    rows = [row for row in run.tasks() if row["source"] == "sampled"]
    small, large = sorted(row["max_memory_mb"] for row in rows if row["task_group"] == "train")
    assert large - small == pytest.approx(40, abs=5)
    assert sum(row["task_group"] == "join" for row in rows) == 2


@pytest.mark.full
def test_a_step_that_is_killed_keeps_its_recording_and_its_card(lab, cluster_lab):
    flow = [TARGETS / "killed_flow.py", "--no-pylint", "run", "--with", "profcoord"]
    run_python(lab, *flow, TMPDIR=lab.folder)
    wait_for(lambda: not list(lab.folder.glob("profcoord-*")), "the run to be stored")
    assert json.loads(run_python(lab, "-c", MERGE, "KilledFlow"))["start/1"] == ["profile"] * 2
    run = Run(lab.folder / "merged")
    assert run.samples("before_the_kill", "--node", "start/1") and len(run.summary["deaths"]) == 1


KEEP = """if True:
    import sys, time, pathlib, profcoord, profcoord._metaflow_store as module
    module.FIRST_COPY_SECONDS = 1
    store, folder = module.Store("local", "store", "Flow/1/step/2", "0"), pathlib.Path("run")
    profcoord.profile(folder)
    store.start_keeper(folder)
    while not store.load_copy():
        time.sleep(0.1)
    pathlib.Path("recording.sqlite").write_bytes(store.load_copy())
"""


@pytest.mark.full
def test_a_step_stores_copies_while_it_runs_in_case_its_container_is_killed(lab, cluster_lab):
    run_python(lab, "-c", KEEP)
    assert "<module>" in profctl("report", lab.folder).stdout
    wait_for(lambda: not (lab.folder / "run").exists(), "the keeper's end")
