"""The agent's readers on captured memory that changes between their reads. See history.h."""

import os
import sys

import pytest

from support.accuracy import HEAP_VERSIONS, SHAPES, against_limits, assess, count_shares
from support.needs import need_python
from support.replay import (
    EXTRA,
    HELD,
    JUMP,
    OUT_OF_ORDER,
    QUICK,
    SLOW,
    TURNS,
    assert_stacks_are_possible,
    replay,
    share_of,
    stacks,
)
from support.tools import VERSIONS, compile_c, line_of

# The ways in which frames are laid out, each with the shapes that are hardest for it. The gate
# has the first.
HARDEST = {
    "3.9": ["recursion", "families"],
    "3.11": ["generators", "callbacks"],
    "3.12": ["coroutines", "exceptions"],
    "3.14": ["expressions", "sizes"],
    "3.14t": ["consumers"],
}


def case(version, shape):
    marks = [] if shape in HARDEST.get(version, [])[:1] else [pytest.mark.full]
    return pytest.param(version, shape, marks=marks)


def has_true_shares_when_quick(version, shape):
    """docs/stack-reader.md gives the reasons."""
    return shape != ("recursion" if version in HEAP_VERSIONS else "coroutines")


@pytest.mark.parametrize("release, shape", [case(v, shape) for v in VERSIONS for shape in SHAPES])
def test_stacks_are_possible_and_shares_true(release, shape):
    python = need_python(release)
    speeds = [QUICK, SLOW, -JUMP, HELD]
    still, quick, slow, jumping, held = replay(python, "shapes.py", shape, TURNS, speeds=speeds)
    truth = count_shares(stacks(still))
    assert {name[:3] for name in truth["total"]} >= {"red", "blu"}
    for samples in still, held, slow, jumping, quick:
        found = assess(stacks(samples), truth, share_of(samples, lambda s: s.is_torn))
        figures = against_limits(found, release, shape, is_quick=True, **EXTRA)
        if samples is quick and not has_true_shares_when_quick(release, shape):
            figures = figures[:2]
        assert [figure for figure in figures if figure[1] >= figure[2]] == [], found


@pytest.mark.full
@pytest.mark.parametrize("release, shape", [(v, s) for v in HARDEST for s in HARDEST[v]])
def test_stacks_are_possible_when_writes_show_out_of_order(release, shape):
    speeds = [QUICK, OUT_OF_ORDER]
    still, ordered, late = replay(need_python(release), "shapes.py", shape, TURNS, speeds=speeds)
    assert sorted(stacks(late), key=str) != sorted(stacks(ordered), key=str)
    assert_stacks_are_possible(late, still, release, shape)


def colour(sample):
    return next((frame.name for frame in sample.frames if frame.name in ("red", "blue")), None)


@pytest.mark.full
def test_a_dask_key_that_is_freed_as_it_is_read_gives_no_false_task():
    still, quick, slow = replay(sys.executable, "stepped_tasks.py", "dask", speeds=[QUICK, SLOW])
    keys = {"red-7000", "blue7000", "('red', 7000)", "('blue', 7000)"}
    assert {s.task for s in still} == {s.task for s in slow} == {"", *keys}
    assert {""} < {sample.task for sample in quick} <= {"", *keys}
    assert all(colour(s) in s.task for s in still if colour(s))
    working = [sample for sample in slow if colour(sample)]
    assert share_of(working, lambda s: colour(s) in s.task) > 0.8


@pytest.mark.parametrize("inner", ["task", "default-task"])
def test_a_rule_that_gives_way_names_no_task_though_the_other_s_call_ends(python, inner):
    rules = f"""
        in stepped_tasks.py handle
            task {{message.kind}}
        in stepped_tasks.py red
            {inner} never
        in stepped_tasks.py blue
            {inner} inner
    """
    options = {"speeds": [SLOW, 3 * SLOW, -JUMP], "env": {**os.environ, "RULES": rules}}
    still, slow, *racing = replay(python, "stepped_tasks.py", "nested", **options)
    for samples in [still, slow, *racing]:
        assert {sample.task for sample in samples} == {"", "outer", "inner"}
    assert share_of([s for s in slow if colour(s) == "blue"], lambda s: s.task == "inner") > 0.95


def test_a_stack_never_has_the_name_of_another_asyncio_task(python):
    for samples in replay(python, "stepped_tasks.py", "asyncio", speeds=[QUICK]):
        working = [sample for sample in samples if colour(sample) and not sample.is_torn]
        assert {(colour(s), s.task) for s in working if s.task} == {("red",) * 2, ("blue",) * 2}
        assert share_of(working, lambda s: s.task) > 0.9


def test_stacks_from_different_moments_are_never_joined(python, tmp_path):
    compile_c(python, "chain.c", tmp_path / "chain.so", "-shared", "-fPIC")
    lines = {line_of("natives.py", side): side for side in ["left", "right"]}
    options = {"speeds": [QUICK], "samples": 3000, "native": True, "cwd": tmp_path}
    still, moving = replay(python, "natives.py", "alternating", 500, 1, **options)
    for samples in still, moving:
        joined = [sample for sample in samples if sample.frames[-1].name in lines.values()]
        assert len({sample.frames[-2] for sample in joined}) == 4
        for *_, caller, side in (sample.frames for sample in joined):
            assert caller.name.endswith(side.name) or lines.get(caller.line) == side.name
    assert share_of(still, lambda s: s.is_torn) < 0.05 < 0.1 < share_of(moving, lambda s: s.is_torn)
