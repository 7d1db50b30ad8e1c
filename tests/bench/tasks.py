"""What profiling costs a job of empty tasks, and what a span costs.

usage: tests/bench/run.sh tasks [span | ray | dask]... [pinned | free] [PAIRS]

One cluster serves every round. In each pair, in alternating order, one round runs under a new
coordinator and agent, and one with neither. `pinned` keeps the cluster to one core and us to the
other. The stop comes after the round, and is timed apart: Ray's events are read then.
"""

import math
import statistics
import subprocess
import sys
import tempfile
import time

from support import clusters
from support.processes import Lab, cpu_seconds
from support.tools import ROOT, TARGETS, VERSIONS, find_python, pinned

TASKS = 10_000
SPANS = {
    "bare": "with span('name'): pass",
    "one attribute": "with span('name', step=7): pass",
    "decorator": "decorated()",
}


def span():
    setup = "from profcoord import span; decorated = span('name')(lambda: None)"
    print("python", *(f"{name:>14}" for name in SPANS), "  (us a span)")
    for version in VERSIONS:
        figures = []
        for statement in SPANS.values():
            code = f"import timeit; print(*timeit.repeat({statement!r}, {setup!r}, number=10**5))"
            times = subprocess.check_output(
                [find_python(version), "-Bc", code], cwd=ROOT / "python"
            )
            figures.append(statistics.median(map(float, times.split())) * 10)
        print(f"{version:6}", *(f"{figure:14.2f}" for figure in figures))


def time_round(job):
    print(TASKS, file=job.stdin, flush=True)
    return float(job.stdout.readline())


def profiled_round(lab, job, name, prefix):
    coordinator = lab.coordinator(out=name, prefix=prefix)
    agent = coordinator.agent("node", job.pid, flags=["--once"], prefix=prefix)
    coordinator.wait_for_ticks("node", 1)
    before = cpu_seconds(agent.pid) + cpu_seconds(coordinator.process.pid)
    seconds = time_round(job)
    used = cpu_seconds(agent.pid) + cpu_seconds(coordinator.process.pid) - before
    began = time.monotonic()
    coordinator.stop()
    stop_seconds = time.monotonic() - began
    return seconds, used / seconds, stop_seconds, len(coordinator.run.tasks())


def plain_round(job):
    time.sleep(1.2)  # as long as the other waits for its agent
    return time_round(job)


def compare(framework, is_pinned, pairs):
    with tempfile.TemporaryDirectory() as folder, Lab(folder) as lab:
        clusters.prepare(lab, folder)
        theirs, ours = (pinned(0), pinned(1)) if is_pinned else ((), ())
        job = lab.start(*theirs, sys.executable, TARGETS / "empty_tasks.py", framework)
        time_round(job)
        plain, profiled = [], []
        for number in range(2 * pairs):
            if number % 4 in (0, 3):
                plain.append(plain_round(job))
            else:
                profiled.append(profiled_round(lab, job, f"run-{number}", ours))
    losses = [math.log(ours[0] / theirs) for ours, theirs in zip(profiled, plain)]
    student = 1.96 + 2.5 / (pairs - 1)  # within 2% of his t from 6 pairs
    margin = student * statistics.stdev(losses) / math.sqrt(pairs)
    _, share, stop_seconds, rows = map(statistics.median, zip(*profiled))
    print(
        f"{framework}, {'pinned' if is_pinned else 'free'}: {statistics.median(plain):.1f} s a round;"
        f" {statistics.mean(losses):+.1%} ± {margin:.1%} (95%, {pairs} pairs);"
        f" we use {share:.1%} of a core; the stop takes {stop_seconds:.1f} s; {rows:.0f} task rows",
        flush=True,
    )


def main(words):
    pairs = next((int(word) for word in words if word.isdigit()), 20)
    cases, placings = ["span", "ray", "dask"], ["pinned", "free"]
    for case in [word for word in words if word in cases] or cases:
        if case == "span":
            span()
            continue
        for placing in [word for word in words if word in placings] or placings:
            compare(case, placing == "pinned", pairs)


if __name__ == "__main__":
    main(sys.argv[1:])
