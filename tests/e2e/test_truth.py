"""Stacks and shares against an oracle inside the target. docs/figures.md has the whole table."""

from itertools import product

import pytest

from support.accuracy import GENERATOR_SHAPES, SHAPES, measure
from support.needs import need_python, need_two_cores
from support.runs import watch
from support.tools import QUICK_VERSIONS, VERSIONS, pinned, within_tries

pytestmark = pytest.mark.sampling_statistics


HEAP_VERSIONS = ["3.8", "3.9", "3.10"]


def pytest_generate_tests(metafunc):
    if "shape" in metafunc.fixturenames:
        versions = VERSIONS if metafunc.config.option.full else QUICK_VERSIONS
        cases = [
            (version, shape, shortest_call(version, shape))
            for version, shape in product(versions, SHAPES)
            if shape != "consumers" or version in ("3.9", "3.14t")  # where addresses mislead
        ]
        cases += [(v, "recursion", 20) for v in versions if v in HEAP_VERSIONS]
        metafunc.parametrize("release, shape, microseconds", cases)


def shortest_call(version, shape):
    """In microseconds. From 3.11, each coroutine of a chain is a separate read."""
    if shape != "coroutines" or version in HEAP_VERSIONS:
        return 1
    return 200 if version.endswith("t") else 20


def torn_limit(version, shape, microseconds):
    if version not in HEAP_VERSIONS:
        return 0.06 if shape in GENERATOR_SHAPES else 0.02
    # The frames of a quick recursion change places from call to call, which hides its depth.
    return 1 if (shape, microseconds) == ("recursion", 1) else 0.2


def test_stacks_are_possible_and_shares_true(tmp_path, release, shape, microseconds):
    need_two_cores()
    python = need_python(release)
    # 3.13t resumes a generator from C, and the time on the way there goes to the generator.
    self_limit = 0.04 if release == "3.13t" and shape in GENERATOR_SHAPES else 0.02

    def check(attempt):
        (folder := tmp_path / str(attempt)).mkdir()
        # Reads slow a tight loop's calls, and the oracle sees that, so a second try is gentler.
        rate, seconds = (1000, 4 + 2 * attempt) if attempt else (2000, 3)
        found = measure(python, shape, folder, seconds, microseconds, rate)
        assert found.samples > 5000, found
        assert found.impossible < (0.01 if release in HEAP_VERSIONS else 0.001), found
        assert abs(found.worst_self[0]) < self_limit and abs(found.worst_total[0]) < 0.02, found
        assert found.torn < torn_limit(release, shape, microseconds), found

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
