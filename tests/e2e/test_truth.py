"""Stacks and shares against an oracle inside the target. docs/figures.md has the whole table."""

from itertools import product

import pytest

from support.accuracy import GENERATOR_SHAPES, SHAPES, measure
from support.needs import need_python, need_two_cores
from support.runs import watch
from support.tools import QUICK_VERSIONS, VERSIONS, pinned, within_tries

pytestmark = pytest.mark.sampling_statistics


HEAP_VERSIONS = ["3.8", "3.9", "3.10"]
SLOW_TO_CLEAR = ["sizes", "recursion", "callbacks", "exceptions"]


def pytest_generate_tests(metafunc):
    if "shape" in metafunc.fixturenames:
        versions = VERSIONS if metafunc.config.option.full else QUICK_VERSIONS
        cases = [
            (version, shape, shortest_call(version, shape))
            for version, shape in product(versions, SHAPES)
            if shape != "consumers" or version in ("3.9", "3.14t")  # where addresses mislead
        ]
        cases += [(v, "recursion", 20) for v in versions if v in HEAP_VERSIONS]
        cases += [("3.14", shape, 5) for shape in SLOW_TO_CLEAR]
        cases += [("3.14t", "generators", 20)]
        metafunc.parametrize("release, shape, microseconds", cases)


def shortest_call(version, shape):
    """In microseconds. From 3.11, each coroutine of a chain is a separate read."""
    if shape != "coroutines" or version in HEAP_VERSIONS:
        return 1
    return 200 if version.endswith("t") else 20


def has_fleeting_addresses(version, shape, microseconds):
    """Without a GIL each new generator is elsewhere, and how many get away depends on the CPU."""
    return version.endswith("t") and shape in GENERATOR_SHAPES and microseconds == 1


def torn_limit(version, shape, microseconds):
    if version not in HEAP_VERSIONS:
        return 0.2 if has_fleeting_addresses(version, shape, microseconds) else 0.06
    # The frames of a quick recursion change places from call to call, which hides its depth.
    return 1 if (shape, microseconds) == ("recursion", 1) else 0.3


def share_limit(version, shape, microseconds, torn):
    if shape == "families" or microseconds > 1:
        return 0.02
    if has_fleeting_addresses(version, shape, microseconds):
        return 0.04 + torn
    # The oracle gives the time of clearing a frame to its caller, and the agent to the frame.
    return 0.05 if shape in SLOW_TO_CLEAR and version not in HEAP_VERSIONS else 0.03


def test_stacks_are_possible_and_shares_true(tmp_path, release, shape, microseconds):
    need_two_cores()
    python = need_python(release)

    def check(attempt):
        (folder := tmp_path / str(attempt)).mkdir()
        # Reads slow a tight loop's calls, and the oracle sees that, so a second try is gentler.
        rate, seconds = (1000, 4 + 2 * attempt) if attempt else (2000, 3)
        found = measure(python, shape, folder, seconds, microseconds, rate)
        assert found.samples > 5000, found
        assert found.impossible < (0.01 if release in HEAP_VERSIONS else 0.001), found
        limit = share_limit(release, shape, microseconds, found.torn)
        # A marked gap hides callers, but in a recursion only its depth.
        hidden = found.torn if release in HEAP_VERSIONS and shape != "recursion" else 0
        assert abs(found.worst_self[0]) < limit, found
        assert -limit - hidden < found.worst_total[0] < limit, found
        assert found.rootless < 0.001, found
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
