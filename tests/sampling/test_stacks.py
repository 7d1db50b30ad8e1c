"""What each interpreter's stacks look like."""

import re

import pytest

from support.runs import Frame
from support.tools import TARGETS, line_of

ZOO = str(TARGETS / "zoo.py")


def has_qualified_names(version):
    return int(version[2:].rstrip("t")) >= 11


def at(mark, name=None):
    return Frame(name or mark, ZOO, line_of("zoo.py", mark))


@pytest.mark.every_layout
def test_parked_stacks_are_exact(lab, python, version):
    run = lab.watch(lab.target(python, "zoo.py"), 0.7)
    # The stack that each thread ends in is the one that it has for longest.
    stacks = {
        f[0].name[7:]: f[1:]
        for f, _ in sorted(run.stacks("--group", "thread,task"), key=lambda s: s[1])
    }

    def ours(thread):
        return [f for f in stacks[thread] if f.file == ZOO]

    method = "Outer.Inner.method" if has_qualified_names(version) else "method"
    nested = f"{method}.<locals>.nested" if has_qualified_names(version) else "nested"
    finalizer = "Doomed.__del__" if has_qualified_names(version) else "__del__"
    park = at("park")
    assert ours("nested") == [at("method", method), at("nested", nested), park]
    assert stacks["nested"][0].name.endswith("_bootstrap")
    assert ours('ü "线程" 🐍') == [at("unicode", "größe_计算_𠀀"), park]
    assert ours("generators") == [at("consume"), at("relay"), at("numbers"), park]
    assert ours("generator leaf") == [at("generator_as_leaf"), at("sleeping_generator")]
    assert ours("through C") == [at("through_c"), at("sorting_generator"), at("compare"), park]
    assert ours("after exception") == [at("after_exception")]
    assert ours("finalizer") == [at("finalizing"), at("finalizer", finalizer), park]
    assert stacks["far"][-2] == Frame("far", "bad\ufffdname:.py", 1302)
    assert "before" not in stacks and ours("after")[-1] == park
    (unnamed,) = (frames for name, frames in stacks.items() if re.fullmatch(r"thread \d+", name))
    assert [f.name for f in unnamed] == ["from_a_c_thread", "park"]

    assert ours("named task")[-3:] == [at("handle"), at("fetch"), park]
    assert stacks["named task"][0].name == "task:fetch-☃"
    assert re.fullmatch(r"task:Task-\d+", stacks["unnamed task"][0].name)

    deep = stacks["deep"]
    assert len(deep) == 1025 and deep[512].name == "[frames cut]"
    assert deep[0].name.endswith("_bootstrap") and deep[-2:] == [at("descend"), park]
    assert run.summary["nodes"][0]["torn_reads"] == 0


def test_code_that_is_freed_and_made_again_keeps_its_own_name(lab, python):
    run = lab.watch(lab.target(python, "restless.py", "code"), 1, "--rate", 500)
    made = [(f[-1], n) for f, n in run.stacks() if f[-1].name.startswith("made_")]
    # They take turns at a few addresses. tests/bench/shares.py has how seldom a name is stale.
    assert len({frame.name for frame, _ in made}) > 20
    for frame, _ in made:
        number = int(frame.name[5:])
        assert frame.file == f"/made/{number}.py"
        assert frame.line - number % 7 in (1, 2, 3) or frame.line == 0


def test_a_traced_thread_is_read(lab, act, python):
    run = lab.watch(act("traced", python=python), 0.6)
    assert run.samples("spin") > 0.9 * run.summary["samples"]


def test_a_forked_child_is_sampled(lab, act, python):
    parent = act("forked", python=python)
    rows = lab.watch(parent, 0.6).report("--by", "process")["rows"]
    assert len(rows) == 2 and rows[0]["pid"] != parent.pid and rows[0]["self_seconds"] > 0.2


def test_threads_that_come_and_go_are_named_and_end(lab, act, python):
    run = lab.watch(act("churn", python=python), 1.2)
    lives = {name: sum(row["state_seconds"].values()) for name, row in run.threads().items()}
    brief = [seconds for name, seconds in lives.items() if name.startswith("brief")]
    assert len(brief) > 10
    assert sum(brief) < lives["MainThread"] + 0.1


@pytest.mark.full
def test_two_thousand_threads_are_all_seen(lab, act, python):
    coordinator = lab.coordinator("--rate", 100)
    coordinator.agent("node", act("crowd", 2000, python=python).pid)
    coordinator.wait_for_ticks("node", 300)
    coordinator.stop()
    threads = coordinator.run.threads()
    assert set(threads) == {"MainThread", *(f"sleeper {n}" for n in range(2000))}
    assert coordinator.run.report()["rows"][0]["name"] == "spin"
