"""Frames that are not where the main interpreter usually puts them."""

import pytest

from support.accuracy import HEAP_VERSIONS
from support.needs import need_library, need_python
from support.tools import LAYOUT_VERSIONS, TARGETS, VERSIONS, compile_c


def longest_stacks(run):
    """By the thread's name."""
    stacks = sorted(run.stacks("--group", "thread"), key=lambda stack: stack[1])
    return {frames[0].name[7:]: frames[1:] for frames, _ in stacks}


def case(version):
    return pytest.param(version, marks=[] if version in LAYOUT_VERSIONS else [pytest.mark.full])


# Before 3.11 every frame is on the heap, and is reached from its callee.
@pytest.mark.parametrize("release", [case(v) for v in VERSIONS if v not in HEAP_VERSIONS])
def test_frames_under_an_evaluator_or_a_tool_are_all_there(lab, release):
    python = need_python(release)
    evaluator = compile_c(python, "evaluator.c", lab.folder / "evaluator.so", "-shared", "-fPIC")
    stacks = longest_stacks(lab.watch(lab.target(python, "evaluated.py", evaluator), 0.4))
    script = str(TARGETS / "evaluated.py")
    ours = {
        name: " ".join(f.name.rsplit(".")[-1] for f in frames if f.file in (script, None))
        for name, frames in stacks.items()
    }
    if release != "3.11":
        assert ours.pop("monitor") == "monitor watched <lambda> park"
    assert ours == {
        "MainThread": "<module> park",
        "compiler": "<lambda> park",
        "leaf": "<lambda> copied",
        "caller": "<lambda> copied park",
        "nested": "<lambda> copied copied under_generator park",
        "debugger": "<lambda> copied user_line park",
    }


@pytest.mark.every_layout
def test_a_subinterpreter_continues_the_stack_of_its_thread(lab, act, python, version):
    # Before 3.10, nothing says which thread has borrowed an interpreter's thread state.
    thread = "MainThread" if version in ("3.8", "3.9") else "guest"
    job = act("subinterpreter", thread, python=python)
    coordinator = lab.coordinator()
    coordinator.agent("node", job.pid)
    coordinator.wait_for_ticks("node", 1)
    print(file=job.stdin, flush=True)
    assert job.stdout.readline()
    coordinator.wait_for_seconds(0.5)
    coordinator.stop()
    stacks = coordinator.run.stacks("--group", "thread", "--state", "python")
    frames, _ = max(stacks, key=lambda stack: stack[1])
    names = [frame.name.rsplit(".")[-1] for frame in frames]
    assert (names[0], *names[-3:]) == (f"thread:{thread}", "enter", "<module>", "inside")


@pytest.mark.parametrize("release", ["3.11", "3.14", pytest.param("3.9", marks=pytest.mark.full)])
def test_one_thread_that_swaps_between_interpreters_after_a_fork(lab, release):
    python = need_python(release)
    shared = need_library(python, "libpython3.*.so.1.0")
    flags = [shared, f"-Wl,-rpath,{shared.parent}"]
    host = compile_c(python, "two_interpreters.c", lab.folder / "host", *flags)
    job = lab.start(host, env={"PYTHONHOME": shared.parents[1]})
    assert job.stdout.readline(), job.log()
    run = lab.profile(job)
    assert min(run.samples("first"), run.samples("second")) > 10
    assert not any({"first", "second"} <= {f.name for f in frames} for frames, _ in run.stacks())
