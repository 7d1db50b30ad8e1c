import json
import signal
import sys

import pytest

from support.runs import profctl
from support.tools import NOBODY, line_of, wait_for


def dump(*options, ask=profctl, **more):
    return json.loads(ask("dump", "--json", *options, **more).stdout)


def by_leaf(found, suspended=False):
    return {s["frames"][-1]["function"]: s for s in found["stacks"] if s["suspended"] == suspended}


@pytest.mark.full
def test_the_one_stuck_rank_among_64_comes_first(lab):
    job = lab.target(sys.executable, "ranks.py", 64, 17, "stuck")
    coordinator = lab.coordinator("--nodes", 0)
    agent = coordinator.agent("standby", job.pid)
    wait_for(lambda: len(coordinator.processes("standby")) == 65, "the ranks")

    def settled():
        found = dump(ask=coordinator.control)
        return found if len(found["stacks"]) == 3 else None

    found = wait_for(settled, "the ranks to meet")
    stuck, met = by_leaf(found)["read_shard"], by_leaf(found)["meet"]
    assert (found["processes"], found["unconfirmed"], found["stacks"][-1]) == (65, [], met)
    assert (met["count"], met["processes"], met["nodes"]) == (63, 63, 1)
    assert [(m["rank"], m["state"], m["thread"]) for m in stuck["members"]] == [
        ("17", "sleep", "MainThread")
    ]
    assert stuck["frames"][-1]["line"] == line_of("ranks.py", "read_shard")
    text = coordinator.control("dump").stdout
    assert text.index("rank 17, ") < text.index("63 threads in 63 processes on 1 node")
    assert "and 60 more" in text and "more" not in coordinator.control("dump", "--all").stdout
    assert coordinator.nodes()["standby"]["samples"] == 0 and agent.poll() is None


def test_a_dump_covers_all_nodes_and_names_those_that_are_silent(lab, act):
    coordinator = lab.coordinator()
    jobs = {name: act("idle") for name in ["a", "b", "c"]}
    agents = {name: coordinator.agent(name, job.pid) for name, job in jobs.items()}
    for name in jobs:
        coordinator.wait_for_targets(name)
    found = dump(ask=coordinator.control)
    members = [member for stack in found["stacks"] for member in stack["members"]]
    assert {(m["node"], m["pid"]) for m in members} == {(n, job.pid) for n, job in jobs.items()}

    one = dump("--node", "[ab]", "--pid", jobs["b"].pid, ask=coordinator.control)
    assert [m["node"] for stack in one["stacks"] for m in stack["members"]] == ["b"]
    assert "has no node 'z'" in coordinator.control("dump", "--node", "z", status=1).stderr

    agents["c"].send_signal(signal.SIGSTOP)
    partial = dump("--timeout", "1s", ask=coordinator.control, status=3)
    assert (partial["nodes"], partial["unconfirmed"]) == (2, ["c"])
    agents["c"].send_signal(signal.SIGCONT)
    coordinator.wait_for_ticks("a", 51)
    coordinator.stop()
    assert coordinator.run.samples("idle", "--node", "a") > 50


def test_with_a_pid_it_needs_no_coordinator_and_shows_suspended_tasks(lab, python, version):
    job = lab.target(python, "awaiting.py")
    found = dump("--pid", job.pid)
    (member,) = by_leaf(found)["main"]["members"]
    assert (member["pid"], found["threads"]) == (job.pid, 1)
    suspended = by_leaf(found, suspended=True)
    if int(version[2:].rstrip("t")) < 14:
        assert not suspended
        return
    assert set(suspended) == {"Lock.acquire", "sleep", "unstarted"}
    waiting = suspended["Lock.acquire"]
    assert {m["task"] for m in waiting["members"]} == {f"request-{n}" for n in range(20)}
    assert [(f["function"], f["line"]) for f in waiting["frames"][:2]] == [
        (name, line_of("awaiting.py", name)) for name in ["handle", "acquire"]
    ]
    assert suspended["sleep"]["members"][0]["task"].startswith("Task-")
    assert "20 suspended tasks" in profctl("dump", "--pid", job.pid).stdout


@pytest.mark.parametrize("case", ["gone", "not Python", "forbidden"])
def test_what_cannot_be_dumped_is_said(lab, act, public, case):
    job = lab.start("sleep", 60) if case != "forbidden" else act("idle")
    if case == "gone":
        lab.kill(job)
    user = NOBODY if case == "forbidden" else []
    run = lab.start(*user, public / "profctl", "dump", "--pid", job.pid, cwd=public)
    assert (run.wait(), run.stdout.read()) == (1, "")
    words = {"gone": "there is no process", "not Python": "no Python", "forbidden": "permission"}
    assert words[case] in run.log()
