"""Stacks and shares against an oracle inside the target. docs/figures.md has the whole table."""

from itertools import product

import pytest

from support.accuracy import SHAPES, measure
from support.needs import need_python, need_two_cores
from support.runs import watch
from support.tools import QUICK_VERSIONS, VERSIONS, pinned, within_tries

pytestmark = pytest.mark.sampling_statistics


def limits(version, shape):
    """By the length of a call in microseconds: the limits of the impossible, of self and total
    shares, and of the torn."""
    if version in ("3.8", "3.9", "3.10"):
        # Frames are scattered. Those of a recursion also change places from call to call.
        usual = 0.01, 0.02, None, None
        return {1: (0.02, 0.03, None, None), 20: usual} if shape == "recursion" else {1: usual}
    if shape not in ("generators", "coroutines"):
        return {1: (0.001, 0.04, 0.04, 0.02)}  # The aim is 2 points, which Zen 3 misses at times.
    # A generator's frame is a separate read, and without the GIL each new one is somewhere new.
    strict = 0.001, 0.02, 0.02, 0.02
    if shape == "coroutines":
        return {200 if version.endswith("t") else 20: strict}
    if version.endswith("t"):
        return {50: (0.001, 0.02, 0.02, 0.06), 200: strict}
    return {1: (0.001, 0.04, 0.04, 0.06), 20: strict}


def pytest_generate_tests(metafunc):
    """Each way of laying frames out gets every shape, and the other versions the two hardest."""
    if "shape" not in metafunc.fixturenames:
        return
    others = [v for v in VERSIONS if v not in QUICK_VERSIONS and metafunc.config.option.full]
    pairs = [*product(QUICK_VERSIONS, SHAPES), *product(others, ["sizes", "coroutines"])]
    cases = [(*pair, microseconds) for pair in pairs for microseconds in limits(*pair)]
    metafunc.parametrize("release, shape, microseconds", cases)


def test_stacks_are_possible_and_shares_true(tmp_path, release, shape, microseconds):
    need_two_cores()
    python = need_python(release)
    impossible, own, total, torn = limits(release, shape)[microseconds]

    def check(attempt):
        (folder := tmp_path / str(attempt)).mkdir()
        # Coroutines' slow reads can make ticks late at 4,000 Hz, so a second try is gentler.
        rate, seconds = (1000, 4) if attempt and shape == "coroutines" else (4000, 2)
        found = measure(python, shape, folder, seconds + 2 * attempt, microseconds, rate)
        assert found.samples > 5000 and found.impossible < impossible, found
        assert abs(found.worst_self[0]) < own, found
        assert total is None or (abs(found.worst_total[0]) < total and found.torn < torn), found

    within_tries(check)


@pytest.mark.parametrize("release", ["3.9", "3.14"])
def test_a_quick_deep_recursion_keeps_its_outer_callers(lab, act, release):
    need_two_cores()
    job = act("copying", python=need_python(release), prefix=pinned(0))

    def check(_):
        run = watch(lab, job, 1, "--rate", 500, prefix=pinned(1))
        placed = run.samples("copy_one_way") + run.samples("copy_another_way")
        assert placed > 0.8 * run.summary["samples"] > 300

    within_tries(check)
