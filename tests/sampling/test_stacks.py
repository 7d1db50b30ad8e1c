"""What each interpreter's stacks look like."""

import pytest

from support.zoo import assert_stacks_are_exact


@pytest.mark.every_layout
def test_parked_stacks_are_exact(lab, python, version):
    assert_stacks_are_exact(lab.watch(lab.target(python, "zoo.py"), 0.7), version)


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
