"""What a census costs the agent, beside the interpreter's own walk of the same heap."""

import json
import subprocess
import sys

import pytest

from support.needs import need_program
from support.tools import BIN, find_python

MILLION = 1_000_000


def count(target, *flags):
    """The cheapest of three, with the most memory that the agent had, in MiB."""
    command = ["/usr/bin/time", "-f", "%M", BIN / "profctl", "heap", "--pid", target.pid, "--json"]
    heaps = []
    for _ in range(3):
        done = subprocess.run([*map(str, [*command, *flags])], capture_output=True, check=True)
        (heap,) = json.loads(done.stdout)["processes"]
        heap["cost"] = heap["cpu_seconds"] / heap["objects"] * MILLION
        heaps.append({**heap, "mib": int(done.stderr.split()[-1]) / 1024})
    return min(heaps, key=lambda heap: heap["cost"])


def time_the_collector(target):
    print(file=target.stdin, flush=True)
    return float(target.stdout.readline())


@pytest.mark.parametrize("release", ["3.9", "3.13", "3.14t"])
def test_cpu_for_a_million_objects(lab, figure, release):
    target = lab.target(find_python(release), "heaps.py", "collected", MILLION)
    by_type, whole = count(target, "--no-holders"), count(target)
    figure("by type, seconds", by_type["cost"], high=0.1)
    figure("with holders, seconds", whole["cost"], high=1)
    figure("with holders, over gc.collect()", whole["cpu_seconds"] / time_the_collector(target))


def test_a_heap_of_real_libraries(lab, figure):
    """Its references lead all over its memory, where those of the made-up heaps go in order."""
    heap = count(lab.target(need_program("training", "python"), "heaps.py", "tensors"))
    figure("millions of objects", heap["objects"] / MILLION)
    figure("the agent's MiB", heap["mib"])
    figure("with holders, seconds for a million", heap["cost"], high=1)


def test_thirty_million_objects(lab, figure):
    python = find_python("3.13")
    small = count(lab.target(python, "heaps.py", "rows", MILLION))
    target = lab.target(python, "heaps.py", "rows", 10 * MILLION)
    large, capped = count(target), count(target, "--max-memory", 128)
    figure("millions of objects", large["objects"] / MILLION, low=30)
    figure("an object's cost, over that among 3 million", large["cost"] / small["cost"], high=1.25)
    figure("the agent's MiB", large["mib"], high=1024)
    figure("the same under a cap of 128", capped["mib"], high=128)
    estimate = capped["holders"][0]["bytes"] / large["holders"][0]["bytes"]
    figure.near("the estimate of the largest holder then", estimate, 1, 0.1)


def test_sampling_keeps_its_rate(lab, figure):
    target = lab.target(sys.executable, "heaps.py", "churn", MILLION)
    coordinator = lab.coordinator()
    coordinator.agent("node", target.pid)
    coordinator.wait_for_ticks("node", 100)

    def ticks():
        (node,) = json.loads(coordinator.control("flush", "--json").stdout)["nodes"]
        return node["ticks"], node["late_ticks"]

    before = ticks()
    for _ in range(3):
        coordinator.control("heap")
    taken, late = (now - then for now, then in zip(ticks(), before))
    figure("share of ticks that were on time", 1 - late / taken, low=0.98)
