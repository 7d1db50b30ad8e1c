import os
import shutil
import sys
from collections import Counter

import pytest

from support.network import free_address
from support.runs import Run, profctl, record
from support.tools import FIXTURES, TARGETS

FIXTURE = FIXTURES / "format-1"


def lines(run):
    return Counter({tuple(stack): n for stack, n in run.stacks("--group", "process,thread,task")})


def started(run):
    return run.query("SELECT started_real_ns / 1e9 FROM run")[0][0]


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    folder, job = tmp_path_factory.mktemp("parts"), ["--", sys.executable, TARGETS / "mix.py", 1]
    return record(folder / "a", *job, "parse=.4"), record(
        folder / "b", "--rate", 400, *job, "score=.4"
    )


def test_each_part_keeps_its_samples_source_and_time(parts, tmp_path):
    first, second = parts
    result = profctl("merge", second.folder, first.folder, "--out", tmp_path, "--export", "raw")
    merged = Run(tmp_path)
    assert result.stdout == f"{tmp_path}/timeline.pftrace\n" and (tmp_path / "profile.txt").exists()
    host = first.summary["nodes"][0]["name"]
    assert [node["name"] for node in merged.summary["nodes"]] == [host, f"{host}#2"]
    assert merged.summary["samples"] == first.summary["samples"] + second.summary["samples"]
    for name in "parse", "score":
        seconds = sum(part.rows().get(name, {}).get("self_seconds", 0) for part in parts)
        assert merged.rows()[name]["self_seconds"] == pytest.approx(seconds, abs=0.005)
    shift = started(second) - started(first)
    (own,), (moved,) = (r.summary["nodes"][-1]["covered"] for r in [second, merged])
    assert moved == pytest.approx([time + shift for time in own], abs=1e-5)
    assert merged.summary["seconds"] == pytest.approx(shift + second.summary["seconds"])
    sources = "SELECT count(*), count(DISTINCT text) FROM sources WHERE path LIKE '%mix.py'"
    assert merged.query(sources) == [(2, 1)] and "wall clock" not in str(merged.summary["findings"])


def test_a_live_run_and_one_of_another_machine_join_in(lab, act):
    coordinator = lab.coordinator()
    coordinator.agent("live", act("idle").pid)
    coordinator.wait_for_ticks("live", 1)
    merged = Run(lab.folder / "merged")
    profctl("merge", coordinator.run.folder, FIXTURE, "--out", merged.folder, status=3)
    coordinator.stop()
    assert lines(Run(FIXTURE)).keys() <= lines(merged).keys() and merged.samples("idle") > 50
    (death,) = merged.summary["deaths"]
    assert death["node"] == "bravo" and death["threads"][0]["stack"]
    assert [event["name"] for event in merged.events("span")] == ["fill"]
    assert "node live was recorded on another machine" in str(merged.summary["findings"])


def test_what_cannot_be_merged_is_named_and_leaves_nothing(parts, tmp_path):
    first, second = (part.folder for part in parts)
    out, cut = tmp_path / "out", shutil.copytree(FIXTURE, tmp_path / "cut")
    os.truncate(cut / "recording.sqlite", os.path.getsize(cut / "recording.sqlite") - 4096)
    for others, words in [([first], "given twice"), ([cut], "cut short"), (["no"], "cannot open")]:
        assert words in profctl("merge", first, *others, "--out", out, status=1).stderr
        assert not list(out.glob("*"))
    before = (second / "recording.sqlite").read_bytes()
    assert "holds a run" in profctl("merge", first, "--out", second, status=1).stderr
    assert (second / "recording.sqlite").read_bytes() == before


@pytest.mark.full
def test_two_runs_of_one_agent_merge_unless_they_sampled_at_once(lab, act):
    job, address, runs = act("idle"), free_address(), []
    beside = lab.coordinator(out="beside")
    beside.agent("node", job.pid)
    beside.wait_for_ticks("node", 1)
    for name in "first", "second":
        coordinator = lab.coordinator(out=name, listen=address)
        if not runs:
            coordinator.agent("node", job.pid)
        coordinator.wait_for_ticks("node", 1)
        coordinator.stop()
        runs.append(coordinator.run)
    beside.stop()
    profctl("merge", "first", "second", "--out", "merged", cwd=lab.folder)
    assert Run(lab.folder / "merged").samples("idle") == sum(run.samples("idle") for run in runs)
    refused = profctl("merge", "first", "beside", "--out", "doubled", cwd=lab.folder, status=1)
    assert f"sampled pid {job.pid} at the same time" in refused.stderr
