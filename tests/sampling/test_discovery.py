"""Which processes an agent finds, and which it samples."""

import signal
import sys
import time

from support.discovery import ask, first_seen, sampled
from support.tools import TARGETS, wait_for


def test_new_children_are_found_and_strangers_never(lab, act):
    launcher, coordinator = lab.target(sys.executable, "launcher.py"), lab.coordinator()
    coordinator.agent("node", launcher.pid)
    coordinator.wait_for_ticks("node", 1)
    stranger = act("idle")
    births = {}
    for _ in range(2):
        pid, births[pid] = ask(launcher, "run idle")
        wait_for(lambda pid=pid: pid in sampled(coordinator), "the child")
    assert stranger.pid not in coordinator.processes("node")
    coordinator.stop()
    delays = sorted(first_seen(coordinator.run, pid) - born for pid, born in births.items())
    assert delays[0] > -0.02, delays


def test_a_reused_pid_is_a_new_process(lab, isolated):
    launcher, coordinator = lab.target(sys.executable, "launcher.py"), lab.coordinator()
    agent = coordinator.agent("node", launcher.pid)
    pid, _ = ask(launcher, "run busy")
    coordinator.wait_for_ticks("node", 100)
    agent.send_signal(signal.SIGSTOP)  # so that it never sees the pid free
    assert ask(launcher, "reuse idle")[0] == pid
    agent.send_signal(signal.SIGCONT)
    coordinator.wait_for_ticks("node", 150)
    coordinator.stop()
    first, second = coordinator.run.report("--by", "process", "--pid", pid)["rows"]
    assert first["state_seconds"]["sleep"] == 0 < 0.3 < second["state_seconds"]["sleep"]


def test_exec_is_followed_into_python_out_of_it_and_to_the_end(lab):
    leave = (
        "import os; print(flush=True); input(); os.execvp('sh', ['sh', '-c', os.environ['THEN']])"
    )
    again = f"echo; read line; exec {sys.executable} {TARGETS / 'acts.py'} on_demand"
    shell = lab.start(
        "sh", "-c", f'read line; exec {sys.executable} -c "{leave}"', env={"THEN": again}
    )
    coordinator = lab.coordinator()
    coordinator.agent("node", shell.pid)
    coordinator.wait_for_ticks("node", 1)
    for is_python in [True, False, True]:
        print(file=shell.stdin, flush=True)
        assert shell.stdout.readline()
        wait_for(
            lambda expected={shell.pid} if is_python else set(): sampled(coordinator) == expected,
            "the exec",
        )
    assert coordinator.processes("node")[shell.pid]["title"] == "acts.py"
    shell.kill()
    wait_for(lambda: not coordinator.processes("node"), "the exit")


def test_a_worker_that_turns_busy_displaces_an_idle_one(lab, act):
    workers = [act("on_demand") for _ in range(6)]
    coordinator = lab.coordinator("--max-targets", 2)
    coordinator.agent("node", *(worker.pid for worker in workers))
    coordinator.wait_for_ticks("node", 1)
    assert len(chosen := sampled(coordinator)) == 2
    outsider = [worker for worker in workers if worker.pid not in chosen][-1]
    print(file=outsider.stdin, flush=True)
    turned_busy = float(outsider.stdout.readline())
    wait_for(lambda: outsider.pid in sampled(coordinator), "the busy worker")
    assert len(sampled(coordinator)) == 2
    coordinator.stop()
    assert first_seen(coordinator.run, outsider.pid, "spin") > turned_busy - 0.02


def test_a_title_is_the_module_and_no_secret_reaches_the_recording(lab):
    secret = "hunter2-do-not-store"
    debugger = [sys.executable, "-Xutf8", "-W", "ignore", "-um", "pdb", "-c", f"token='{secret}'"]
    target = lab.start(*debugger, TARGETS / "acts.py", "--password", secret)
    coordinator = lab.coordinator()
    coordinator.agent("node", target.pid)
    coordinator.wait_for_ticks("node", 1)
    assert coordinator.processes("node")[target.pid]["title"] == "pdb"
    coordinator.stop()
    assert not any(
        secret.encode() in file.read_bytes() for file in coordinator.run.folder.iterdir()
    )


def test_the_children_of_a_fork_server_are_sampled_and_the_server_is_not(lab, act):
    coordinator = lab.coordinator()
    coordinator.agent("node", act("pool").pid)
    coordinator.wait_for_ticks("node", 1)
    found = sorted((p["role"], p["sampled"]) for p in coordinator.processes("node").values())
    assert found == 2 * [("python", True)] + 2 * [("python-helper", False)]


def test_a_child_with_a_lower_id_than_its_parent_is_of_its_job(lab, isolated):
    """As after ids have wrapped around."""
    (ended := lab.start("true")).wait()
    shell = lab.start("sh", "-c", '"$@"; true', "-", sys.executable, TARGETS / "launcher.py")
    parent = int(shell.stdout.readline())
    time.sleep(0.02)  # The kernel tells a process's start to a hundredth of a second.
    assert ask(shell, f"{ended.pid} idle")[0] == ended.pid < parent
    coordinator = lab.coordinator()
    coordinator.agent("node", shell.pid)
    wait_for(lambda: ended.pid in sampled(coordinator), "the child")
    found = coordinator.processes("node")
    assert (found[ended.pid]["parent"], found[ended.pid]["job"]) == (parent, "launcher.py")
