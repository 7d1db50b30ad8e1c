"""The process in which libunwind runs: what it may do, and what its failures cost."""

import os
import re
import signal
import sys
from pathlib import Path

import pytest

from support.link import FLUSH
from support.native import ASLEEP, CUT, assert_nested, chains, share, start
from support.needs import need_root
from support.processes import HELPER, parent_of, running
from support.runs import record
from support.tools import TARGETS, compile_c, forbidding, wait_for

LOSS = r"lost the native frames of (\d+) stacks? so far: the process that unwinds them (.*)"


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.strip() for name, value in (line.split(":", 1) for line in lines)}


def find_helper(agent, other_than=None):
    def find():
        for pid in set(running(HELPER)) - {other_than}:
            if parent_of(pid) == agent.pid and status_of(pid)["Name"] == HELPER:
                return pid

    return wait_for(find, "a helper")


def has_ended(pid):
    try:
        return status_of(pid)["State"].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True


def native_reads(coordinator):
    return coordinator.ask(FLUSH)["nodes"][0]["native_reads"]


def sample(lab, job, **options):
    coordinator = lab.coordinator("--native")
    agent = coordinator.agent("node", job.pid, **options)
    coordinator.wait_for_targets("node")
    wait_for(lambda: native_reads(coordinator), "a native stack")
    return coordinator, agent, find_helper(agent)


def last_loss(run):
    """How many stacks, and why."""
    told = [re.search(LOSS, finding["message"]) for finding in run.summary["findings"]]
    return max((int(match[1]), match[2]) for match in told if match)


def test_it_has_nothing_and_dies_with_the_agent_even_when_stopped(lab):
    need_root()
    with open(os.devnull) as inherited:
        coordinator, agent, helper = sample(
            lab, start(lab, "dozing"), pass_fds=[inherited.fileno()]
        )
    status = status_of(helper)
    assert set(status["Uid"].split() + status["Gid"].split()) == {"65534"}
    assert not any(int(status[f"Cap{kind}"], 16) for kind in ["Prm", "Eff", "Inh", "Amb"])
    assert (status["Groups"], status["NoNewPrivs"], status["Seccomp"]) == ("", "1", "2")
    assert os.listdir(f"/proc/{helper}/fd") == ["0"]
    assert b"PROFCOORD" not in Path(f"/proc/{helper}/environ").read_bytes()

    os.kill(helper, signal.SIGSTOP)
    agent.kill()
    wait_for(lambda: has_ended(helper), "the helper to end")
    lab.kill(coordinator.process)  # which would wait for its node


@pytest.mark.full
@pytest.mark.parametrize("position", ["systemd", "container"])
def test_it_has_no_capabilities_where_it_must_keep_its_user(lab, public, position):
    """The unit forbids capset. A container's root may lack the right to kill another user."""
    granted = "+sys_ptrace,+dac_read_search"
    prefix = {
        "systemd": [
            *["setpriv", "--reuid=4242", "--regid=4242", "--clear-groups"],
            *[f"--inh-caps={granted}", f"--ambient-caps={granted}"],
            *forbidding("capset", public),
        ],
        "container": ["setpriv", f"--bounding-set=-all,{granted},+setuid,+setgid"],
    }[position]
    job, coordinator = start(lab, "nested"), lab.coordinator("--native=ptrace")
    flags = ["--coordinator", coordinator.address, "--node", "node", "--pid", job.pid]
    agent = lab.start(*prefix, public / "profagent", *flags, cwd=public)
    coordinator.wait_for_targets("node")
    wait_for(lambda: native_reads(coordinator) > 50, "native stacks")
    helper = find_helper(agent)
    ours, its = status_of(agent.pid), status_of(helper)
    assert int(ours["CapPrm"], 16) and not int(its["CapPrm"], 16) and its["Uid"] == ours["Uid"]
    coordinator.stop()
    assert_nested(coordinator.run)
    wait_for(lambda: has_ended(helper), "the helper to end")


@pytest.mark.parametrize(
    ("number", "cause"),
    [(signal.SIGKILL, "ended"), pytest.param(signal.SIGSTOP, "hung", marks=pytest.mark.full)],
)
def test_its_failure_costs_only_new_native_frames_and_is_told(lab, number, cause):
    """The thread falls asleep while there is no helper, and must get its frames from the next."""
    job = start(lab, "dozing")
    coordinator, agent, helper = sample(lab, job)
    os.kill(helper, number)
    print(file=job.stdin, flush=True)
    find_helper(agent, other_than=helper)
    assert not Path(f"/proc/{helper}").exists()

    def has_frames():
        coordinator.ask(FLUSH)
        return any(";".join(ASLEEP[-4:]) in stack for stack in chains(coordinator.run))

    wait_for(has_frames, "the sleeper's native frames")
    coordinator.stop()
    lost, why = last_loss(coordinator.run)
    assert lost and why.startswith(cause)
    assert all(stack.startswith("<module>;dozing") for stack in chains(coordinator.run))


@pytest.mark.full
def test_a_damaged_rule_costs_only_the_frames_above_it(lab):
    compile_c(sys.executable, "damaged.c", lab.folder / "damaged.so", "-shared", "-fPIC")
    run = lab.watch(lab.target(sys.executable, "natives.py", "damaged"), 2, "--native")
    lost, why = last_loss(run)
    assert lost >= 2 and why.startswith("ended by signal")
    assert share(run, ["sound", "spin"], of="to_sound") > 0.7, chains(run)
    assert share(run, [CUT, "damaged", "spin"], of="to_damaged") > 0.7, chains(run)


@pytest.mark.full
def test_it_is_no_part_of_the_job(lab):
    flags = ["--native", "--include", "non-python"]
    run = record(lab.folder / "run", *flags, "--", sys.executable, TARGETS / "acts.py", "busy", 0.3)
    assert len(run.processes()) == 1 and run.summary["nodes"][0]["native_reads"]


@pytest.mark.full
def test_where_it_cannot_start_python_frames_remain(lab):
    run = lab.watch(
        start(lab, "nested"), 0.5, "--native", prefix=forbidding("socketpair", lab.folder)
    )
    assert last_loss(run)[1].startswith("could not start: socketpair")
    assert share(run, ["outermost", "<lambda>", "between", "innermost"], of="<module>") > 0.9
