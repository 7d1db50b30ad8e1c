"""profcoord.profile() and stop()."""

import os
import sys

import pytest
from playwright.sync_api import expect

import profcoord
from support.browser import chromium
from support.runs import Run
from support.tools import BIN, ROOT, TARGETS, wait_for


@pytest.fixture
def job(lab):
    def run(*words, python=sys.executable, path=BIN):
        command = [python, "-W", "error", TARGETS / "own_profile.py", *words]
        process = lab.start(*command, env={"PATH": path, "PYTHONPATH": ROOT / "python"})
        return process.stdout.read(), process.wait(), process.log()

    return run


def test_a_block_is_recorded_with_its_children(lab, job, python):
    output, status, log = job("family", 0.3, python=python)
    assert status == 0 and output.startswith(f"no more children\n{lab.folder}/run: "), log
    run = Run(lab.folder / "run")
    assert all(
        run.samples(name, "--label", "kind=a b") > 8 for name in ["here", "forked", "spawned"]
    )


def test_the_run_is_finished_however_the_job_ends_and_none_is_overwritten(lab, job):
    _, status, log = job("failing")
    assert status == 1 and log.endswith("ValueError: planted\n")
    assert Run(lab.folder / "run").samples("here") > 10
    assert job("killed")[1] == -9
    wait_for((lab.folder / "run-2/summary.json").exists, "the run's end")
    assert Run(lab.folder / "run-2").samples("here") > 10


@pytest.mark.parametrize(
    "option, path, words",
    [
        ("rate=fast", BIN, "--rate"),
        ("speed=1", BIN, "--speed"),
        ("out=/proc/no", BIN, "/proc/no"),
        ("rate=1", "/nowhere", "no profctl"),
    ],
)
def test_a_failure_warns_and_the_job_goes_on(job, option, path, words):
    output, status, log = job(option, path=path)
    assert (status, output) == (0, "the job ran\n<profcoord: no finished run>\n")
    assert "profcoord is not recording" in log and words in log


def test_a_block_too_short_for_a_sample_is_no_cause_for_a_warning(job):
    assert job("rate=1")[1:] == (0, "")


@pytest.mark.full
def test_stop_ends_a_run_whose_result_shows_in_a_notebook(lab, act, monkeypatch, caplog):
    monkeypatch.setenv("PATH", f"{BIN}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PROFCOORD_TOKEN", lab.environment["PROFCOORD_TOKEN"])
    coordinator = lab.coordinator()
    coordinator.agent('"</iframe>', act("busy").pid)
    coordinator.wait_for_ticks('"</iframe>', 150)
    result = profcoord.stop(coordinator.address, fetch=lab.folder / "copy")
    assert coordinator.process.wait(20) == 0 and result.path == lab.folder / "copy"
    assert "hotspot: spin" in repr(result) and result.load().samples().read_all().num_rows
    with chromium() as browser:
        page = browser.new_page()
        page.set_content(result._repr_html_())
        frame = page.frame_locator("iframe")
        expect(frame.locator("#findings")).to_contain_text("hotspot")
        expect(frame.locator(".flame")).to_contain_text("spin")

    assert profcoord.stop(coordinator.address).summary == {} and "cannot reach" in caplog.text
