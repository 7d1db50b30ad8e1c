"""A job under one of our programs sees what it would see without us."""

import fcntl
import json
import os
import resource
import signal
import sys
import termios
from pathlib import Path

import pytest

from support.network import free_address
from support.processes import parent_of
from support.runs import Run
from support.tools import BIN, TARGETS, wait_for

LAST = signal.SIGRTMAX - 1
CATCHABLE = sorted(signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP, LAST, LAST + 1})


@pytest.fixture(params=["record", "profagent", "profcoord"])
def wrapper(request, lab):
    if request.param == "profagent":
        return [BIN / "profagent", "--coordinator", lab.coordinator().address, "--"]
    if request.param == "record":
        return [BIN / "profctl", "record", "--out", "run", "--"]
    # As profcoord-srun starts srun.
    start = [BIN / "profcoord", "--out", "run", "--listen", free_address(), "--"]
    return [*start, "env", "--unset=PROFCOORD_COORDINATOR"]


class Job:
    def __init__(self, lab, wrapper, *words, **options):
        self.file = lab.folder / f"job-{len(lab.started)}"
        command = [sys.executable, "-S", TARGETS / "launched.py", self.file, *words]
        self.wrapper = lab.start(*wrapper, *command, **options)
        self.facts = wait_for(self.lines, "the job's start")[0]
        self.pid = self.facts.pop("pid")
        assert self.facts.pop("session") == self.wrapper.pid

    def lines(self):
        text = self.file.read_text() if self.file.exists() else ""
        return [json.loads(line) for line in text.split("\n")[:-1]]

    def end(self):
        os.kill(self.pid, signal.SIGRTMAX)
        assert self.wrapper.wait(30) == 7, self.wrapper.log()


def as_a_daemon():
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGCHLD:
        signal.signal(number, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGTERM])
    resource.setrlimit(resource.RLIMIT_NOFILE, (500, 1000))
    os.dup2(1, 9)
    os.close(0)
    os.close(1)


def at_a_terminal():
    fcntl.ioctl(0, termios.TIOCSCTTY)


@pytest.fixture
def terminal():
    keyboard, device = os.openpty()
    yield keyboard, {"stdin": device, "preexec_fn": at_a_terminal}
    os.close(device)
    os.close(keyboard)


def is_stopped(pid):
    return "\nState:\tT" in Path(f"/proc/{pid}/status").read_text()


@pytest.mark.parametrize("how", ["daemon", "terminal"])
def test_it_starts_as_it_would_alone(lab, wrapper, terminal, how):
    options = terminal[1] if how == "terminal" else {"preexec_fn": as_a_daemon, "close_fds": False}
    bare = Job(lab, [], **options)
    bare.end()
    job = Job(lab, wrapper, **options)
    assert job.facts == bare.facts and job.facts["has_terminal"] == (how == "terminal")
    if how == "daemon":
        os.killpg(job.wrapper.pid, signal.SIGHUP)
    job.end()
    assert Run(lab.folder / "run").query("SELECT 1 FROM run")


def test_each_signal_reaches_it_once_however_it_is_addressed(lab, wrapper, rounds):
    job, sent = Job(lab, wrapper, "catch"), []
    common = [signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGTSTP]
    for number in rounds(common, CATCHABLE):
        for send in os.kill, os.killpg:
            send(job.wrapper.pid, number)
            # The wrapper takes the lowest signal first, so it has dealt with that one by this.
            os.kill(job.wrapper.pid, LAST)
            sent.extend([number, LAST])
            wait_for(lambda: len(job.lines()) > len(sent), f"signal {number}")
    job.end()
    assert sorted(job.lines()[1:]) == sorted(sent)


def test_the_keyboards_interrupt_reaches_it_once(lab, wrapper, terminal):
    job = Job(lab, wrapper, "catch", **terminal[1])
    os.write(terminal[0], b"\x03")
    wait_for(lambda: job.lines()[1:], "the signal")
    job.wrapper.send_signal(signal.SIGRTMAX)
    assert job.wrapper.wait(30) == 7 and job.lines()[1:] == [signal.SIGINT]


def test_a_shell_can_stop_and_continue_it(lab, terminal):
    keyboard, options = terminal
    file = lab.folder / "job"
    job = f"{BIN}/profctl record --out run -- {sys.executable} {TARGETS}/launched.py {file}"
    script = f"set -m; {job}; echo $?; read -r; fg >&2; echo $?"
    shell = lab.start("bash", "-c", script, stderr=options["stdin"], **options)
    pid = json.loads(wait_for(lambda: file.exists() and file.read_text(), "the job"))["pid"]
    os.write(keyboard, b"\x1a")
    assert int(shell.stdout.readline()) == 128 + signal.SIGTSTP and is_stopped(pid)
    os.write(keyboard, b"\n")
    wait_for(lambda: not is_stopped(pid), "it to go on")
    os.kill(pid, signal.SIGRTMAX)
    assert shell.stdout.readline() == "7\n" and Run(lab.folder / "run").summary["complete"]


def test_a_signal_that_kills_it_ends_the_wrapper_likewise(lab, wrapper):
    job = Job(lab, wrapper)
    os.kill(job.pid, signal.SIGKILL)
    assert job.wrapper.wait(30) == -signal.SIGKILL


def test_it_keeps_its_signals_and_its_status_when_its_profiler_is_killed(lab, wrapper):
    job = Job(lab, wrapper, "catch")
    job.wrapper.is_crash_expected = True
    os.kill(parent_of(job.pid), signal.SIGKILL)
    wait_for(lambda: "ended unexpectedly: Killed" in job.wrapper.log(), "the notice")
    job.wrapper.send_signal(signal.SIGUSR1)
    wait_for(lambda: job.lines()[1:] == [signal.SIGUSR1], "the signal")
    job.end()
