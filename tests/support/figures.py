"""A plugin for benchmarks: each figure is printed beside its target, and a miss fails."""

import math

import pytest


@pytest.fixture
def figure(record_property):
    misses = []

    def check(name, value, low=-math.inf, high=math.inf):
        limits = [f"at least {low:.4g}"] * (low > -math.inf)
        limits += [f"at most {high:.4g}"] * (high < math.inf)
        line = f"{name}: {value:.4g} (target: {', '.join(limits)})"
        if not low <= value <= high:
            misses.append(line := f"{line} MISSED")
        record_property("figure", line)

    check.near = lambda name, value, truth, by: check(name, value, truth - by, truth + by)
    check.misses = misses
    return check


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    result = yield
    if "figure" in item.funcargs and item.funcargs["figure"].misses:
        pytest.fail("\n".join(item.funcargs["figure"].misses), pytrace=False)
    return result


def pytest_terminal_summary(terminalreporter):
    reports = [*terminalreporter.getreports("passed"), *terminalreporter.getreports("failed")]
    for report in sorted(reports, key=lambda report: report.start):
        if lines := [line for name, line in report.user_properties if name == "figure"]:
            terminalreporter.write_line("\n    ".join([report.head_line, *lines]))
