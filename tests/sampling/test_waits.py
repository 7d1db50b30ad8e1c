"""What a blocked thread waits on."""

import sys

import pytest

from support.runs import record
from support.tools import TARGETS
from support.waits import assert_each_wait_is_named


def test_each_wait_is_named(lab):
    job = lab.target(sys.executable, "waits.py")
    coordinator = lab.coordinator()
    coordinator.agent("node", job.pid)
    assert_each_wait_is_named(job, coordinator)


@pytest.mark.parametrize("way", ["held", "free"])
def test_a_call_that_holds_up_an_event_loop_is_named(lab, way):
    run = record(lab.folder / "run", "--", sys.executable, TARGETS / "held_loop.py", way)
    found = [f for f in run.summary["findings"] if f["kind"] == "event-loop"]
    assert [finding["function"] for finding in found] == ["look_up"] * (way == "held")
    assert all("blocked on a sleep" in finding["message"] for finding in found)


def test_a_process_has_its_time_in_the_collector(lab):
    code = "import gc, time\nkept = [[] for _ in range(300_000)]\nend = time.time() + 1\n"
    code += "while time.time() < end: gc.collect()"
    run = record(lab.folder / "run", "--", sys.executable, "-c", code)
    (process,) = run.report("--by", "process")["rows"]
    assert process["self_gc_seconds"] == pytest.approx(
        run.samples("[garbage collection]") / 100, abs=0.02
    )
    assert process["self_gc_seconds"] > 0.5
    assert run.rows("--metric", "gc", "--by", "own-line").keys() >= {"<module> (<string>:4)"}


@pytest.mark.parametrize("depth", [20, 80])
def test_a_thread_that_is_blocked_deep_in_coroutines_is_read_whole(lab, python, depth):
    steps = [f"async def step{n}(): await step{n + 1}()" for n in range(depth)]
    last = f"async def step{depth}(): print(flush=True); input()"
    code = "\n".join(["import asyncio", *steps, last, "asyncio.run(step0())"])
    job = lab.start(python, "-c", code)
    assert job.stdout.readline()
    frames, _ = max(lab.watch(job, 0.3).stacks(), key=lambda pair: pair[1])
    assert [frame.name for frame in frames[-depth:]] == [f"step{n}" for n in range(1, depth + 1)]
