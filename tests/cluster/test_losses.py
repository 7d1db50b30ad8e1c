"""Nothing that was recorded is lost, and nothing of the user's, whatever else uses the files."""

import contextlib
import os
import shutil
import signal
import sqlite3

import pytest

from support.network import free_address
from support.runs import Run, generate, profctl
from support.tools import BIN, FIXTURES, wait_for


@pytest.fixture
def coordinator(lab, act):
    coordinator = lab.coordinator()
    coordinator.agent("node", act("idle").pid)
    coordinator.wait_for_ticks("node", 1)
    return coordinator


def connect(run):
    return contextlib.closing(sqlite3.connect(run.folder / "recording.sqlite", 10, 0, None))


def test_a_run_resumes_after_its_agent_has_served_another(lab, act):
    address = free_address()
    first = lab.coordinator(listen=address)
    first.agent("node", act("idle").pid)
    first.wait_for_ticks("node", 200)
    lab.kill(first.process)
    before = first.run.samples("idle")
    other = lab.coordinator(listen=address, out="other")
    other.wait_for_ticks("node", 1)
    other.stop()

    resumed = lab.coordinator(listen=address)
    wait_for(lambda: resumed.nodes()["node"]["connected"], "the node")
    resumed.wait_for_seconds(0.5)
    assert resumed.control("stop", status=(0, 3)).returncode == resumed.process.wait(20)
    (node,) = resumed.run.summary["nodes"]
    assert resumed.run.samples("idle") > before and len(node["covered"]) == 2
    assert resumed.run.summary["complete"] == (not node["lost_batches"])


def test_a_readers_open_transaction_keeps_nothing_out_of_the_copy(lab, coordinator):
    with connect(coordinator.run) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM run").fetchall()
        coordinator.wait_for_ticks("node", 1)
        coordinator.stop("--fetch", "copy")
    copy = Run(lab.folder / "copy")
    assert copy.samples("idle") == copy.summary["samples"] == coordinator.run.samples("idle") > 0
    assert copy.query("SELECT finished FROM run") == [(1,)]


def test_a_live_recording_that_is_copied_alone_says_what_it_lacks(lab, coordinator):
    coordinator.wait_for_ticks("node", 150)
    (alone := lab.folder / "alone").mkdir()
    coordinator.process.send_signal(signal.SIGSTOP)
    shutil.copy(coordinator.run.folder / "recording.sqlite", alone)
    assert "recording.sqlite-wal, which must be copied" in profctl("report", alone).stderr
    assert Run(alone).samples("idle")


def test_a_write_lock_only_delays_the_recording(coordinator):
    with connect(coordinator.run) as writer:
        writer.execute("BEGIN IMMEDIATE")
        wait_for(lambda: "waiting for another program" in coordinator.process.log(), "the notice")
    coordinator.wait_for_ticks("node", 1)
    coordinator.stop()
    assert len(coordinator.run.summary["nodes"][0]["covered"]) == 1


@pytest.mark.parametrize("name", ["run/recording.sqlite", "link"])
def test_no_output_replaces_a_recording(lab, name):
    run = shutil.copytree(FIXTURES / "format-1", lab.folder / "run")
    (lab.folder / "link").symlink_to(run / "recording.sqlite")
    before = (run / "recording.sqlite").read_bytes()
    for command in ["export", run, "--format", "raw"], ["diff", run, run]:
        result = profctl(*command, "-o", lab.folder / name, status=(1, 2))
        assert "part of a recording" in result.stderr
    assert (run / "recording.sqlite").read_bytes() == before


def test_a_run_takes_only_an_empty_folder_and_makes_it_private(lab, coordinator):
    (mine := lab.folder / "mine").mkdir(0o755)
    (mine / "summary.json").write_text("mine")
    for command in ["record", "--out", mine, "--", "true"], ["merge", "run", "--out", mine]:
        assert "holds other files" in profctl(*command, status=1, cwd=lab.folder).stderr
    assert "holds other files" in coordinator.control("stop", "--fetch", mine, status=1).stderr
    assert [file.read_text() for file in mine.iterdir()] == ["mine"]
    (mine / "summary.json").unlink()
    coordinator.stop("--fetch", mine)
    assert mine.stat().st_mode & 0o777 == 0o700


def test_a_command_never_joins_another_jobs_unfinished_run(lab, coordinator):
    lab.kill(coordinator.process)
    before = coordinator.run.query("SELECT * FROM agents")
    result = profctl("record", "--out", coordinator.run.folder, "--", "true", status=1)
    assert "another job's unfinished run" in result.stderr
    wrapper = lab.start(BIN / "profcoord", "--out", "run", "--listen", "127.0.0.1:0", "--", "true")
    assert wrapper.wait(20) == 0 and "another job's unfinished run" in wrapper.log()
    assert coordinator.run.query("SELECT * FROM agents") == before


def test_an_interrupted_export_leaves_no_file(lab):
    run = generate(lab.folder / "run", nodes=2, seconds=60, rate=100)
    (out := lab.folder / "out").mkdir()
    export = lab.start(BIN / "profctl", "export", run.folder, "-o", out / "a.json")
    wait_for(lambda: os.listdir(out), "the temporary file")
    export.send_signal(signal.SIGINT)
    assert export.wait(20) == -signal.SIGINT and not os.listdir(out)
