"""What profiling costs a job of empty tasks, and what a span costs.

usage: tests/bench/run.sh tasks [span | ray | dask]... [pinned | free] [TASKS]

A machine's speed wanders by far more than 2% within one run of 10,000 tasks. So the run with
profiling and the run without take turns, in bursts, and for the latter the agent and coordinator
are stopped. `pinned` keeps the cluster to one core and us to the other. Ray's events are on, and as
in any run this short they are read at the stop, which is timed apart.
"""

import math
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time

from support import clusters
from support.processes import Lab, cpu_seconds
from support.tools import ROOT, TARGETS, VERSIONS, find_python, pinned

TASKS = 10_000
BURST = 50
SPANS = {
    "bare": "with span('name'): pass",
    "one attribute": "with span('name', step=7): pass",
    "decorator": "decorated()",
    "contextlib": "with nothing(): pass",
}


def span():
    """Beside a context manager that does nothing, made the usual way."""
    setup = (
        "import contextlib; from profcoord import span; decorated = span('name')(lambda: None);"
        "nothing = contextlib.contextmanager(lambda: (yield))"
    )
    code = (
        f"import timeit; timers = [timeit.Timer(s, {setup!r}) for s in {[*SPANS.values()]}]\n"
        "for _ in range(100): print(*(timer.timeit(10**4) * 100 for timer in timers))"
    )
    print("python", *(f"{name:>14}" for name in SPANS), "  (median us)")
    for version in VERSIONS:
        output = subprocess.check_output([find_python(version), "-Bc", code], cwd=ROOT / "python")
        columns = zip(*(map(float, line.split()) for line in output.splitlines()))
        print(f"{version:6}", *(f"{statistics.median(column):14.2f}" for column in columns))


def time_burst(job):
    print(BURST, file=job.stdin, flush=True)
    return float(job.stdout.readline())


def compare(framework, is_pinned, tasks):
    with tempfile.TemporaryDirectory() as folder, Lab(folder) as lab:
        clusters.prepare(lab, folder)
        theirs, ours = (pinned(0), pinned(1)) if is_pinned else ((), ())
        job = lab.start(*theirs, sys.executable, TARGETS / "empty_tasks.py", framework)
        time_burst(job)
        coordinator = lab.coordinator("--rate", 100, prefix=ours)
        pids = [coordinator.agent("node", job.pid, prefix=ours).pid, coordinator.process.pid]
        coordinator.wait_for_ticks("node", 300)

        seconds, used = {False: [], True: []}, -sum(map(cpu_seconds, pids))
        for _ in range(tasks // BURST):
            for is_profiled in random.sample([False, True], 2):
                for pid in pids:
                    os.kill(pid, signal.SIGCONT if is_profiled else signal.SIGSTOP)
                seconds[is_profiled].append(time_burst(job))
        for pid in pids:
            os.kill(pid, signal.SIGCONT)
        used += sum(map(cpu_seconds, pids))
        began = time.monotonic()
        coordinator.stop()
        stop_seconds = time.monotonic() - began

    losses = [math.log(ours / theirs) for ours, theirs in zip(seconds[True], seconds[False])]
    margin = 1.96 * statistics.stdev(losses) / math.sqrt(len(losses))
    print(
        f"{framework}, {'pinned' if is_pinned else 'free'}:"
        f" {tasks} tasks take {sum(seconds[False]):.1f} s;"
        f" profiled, {statistics.mean(losses):+.1%} ± {margin:.1%} (95%, {len(losses)} pairs);"
        f" we use {used / sum(seconds[True]):.1%} of a core; the stop takes {stop_seconds:.1f} s",
        flush=True,
    )


def main(words):
    tasks = next((int(word) for word in words if word.isdigit()), TASKS)
    cases, placings = ["span", "ray", "dask"], ["pinned", "free"]
    for case in [word for word in words if word in cases] or cases:
        if case == "span":
            span()
            continue
        for placing in [word for word in words if word in placings] or placings:
            compare(case, placing == "pinned", tasks)


if __name__ == "__main__":
    main(sys.argv[1:])
