"""A pass means something: what goes wrong in our programs fails the test that started them."""

import os
import signal

import pytest

from support.needs import need
from support.processes import Lab, running
from support.runs import Run
from support.sanitizers import take_reports
from support.tools import BIN, IS_SANITIZED, wait_for


def test_a_program_that_ends_unseen_fails_its_lab(tmp_path):
    with pytest.raises(AssertionError, match="ended with 2"), Lab(tmp_path) as lab:
        agent = lab.start(BIN / "profagent", "--no-such-option")
        wait_for(lambda: agent.poll() is not None, "its end")


def test_a_crash_of_the_agent_under_record_is_reported(lab, act, isolated, pytestconfig):
    need(IS_SANITIZED, "the sanitizers")
    job, run = act("idle"), Run(lab.folder / "run")
    record = lab.start(BIN / "profctl", "record", "--out", run.folder, "--pid", job.pid)
    wait_for(run.has_samples, "samples")
    (agent,) = running("profagent")
    os.kill(agent, signal.SIGSEGV)
    wait_for(lambda: record.poll() is not None, "its end")
    (report,) = take_reports(pytestconfig)
    assert report.startswith("report.profagent.") and "SEGV" in report
    with pytest.raises(AssertionError, match="ended with 3"):
        lab.close()
