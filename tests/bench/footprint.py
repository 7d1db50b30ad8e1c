"""What profiling costs besides the sampler's CPU.

usage: tests/bench/run.sh footprint [slowdown | real | standby | fast | long]...

`long` takes ten minutes, for the agent's memory and the recording's size.
"""

import math
import os
import random
import signal
import statistics
import sys
import tempfile
import time

from support import clusters
from support.processes import Lab, cpu_seconds, memory_mib
from support.tools import CACHE, find_python, pinned

PYTHON = find_python("3.13")
REAL_JOBS, REAL_SECONDS = ["dask", "ray", "ddp", "asyncio"], 60
WORKER = ["worker.py", "--seconds", 3600]


def print_slowdown(name, speed, seconds):
    losses, deadline = [], time.monotonic() + seconds
    while time.monotonic() < deadline:
        speeds = {is_sampled: speed(is_sampled) for is_sampled in random.sample([False, True], 2)}
        losses.append(speeds[False] - speeds[True])
    loss, margin = statistics.mean(losses), 1.96 * statistics.stdev(losses) / math.sqrt(len(losses))
    print(f"slowdown of {name}: {loss:.2%} ± {margin:.2%} (95%, {len(losses)} pairs)", flush=True)


def slowdown(lab, *flags, seconds=0.01):
    """A job's speed wanders by far more than 1%, so compare many short windows.

    An agent that is let go takes a tick at once, so the windows have more ticks than their due.
    """
    job = lab.target(PYTHON, "stopwatch.py", prefix=pinned(0))
    coordinator = lab.coordinator("--rate", 100, *flags, prefix=pinned(1))
    agent = coordinator.agent("node", job.pid, prefix=pinned(1))
    coordinator.wait_for_ticks("node", 200)

    def speed(is_sampled):
        os.kill(agent.pid, signal.SIGCONT if is_sampled else signal.SIGSTOP)
        print(seconds, file=job.stdin, flush=True)
        return math.log(float(job.stdout.readline()))

    print_slowdown("the job", speed, 80)


def real(lab):
    """Pairs of windows as above, on jobs whose progress comes in larger steps."""
    clusters.prepare(lab, lab.folder)
    for name in REAL_JOBS:
        job = lab.target(CACHE / "jobs/bin/python", "real_jobs.py", name, prefix=pinned(0))
        coordinator = lab.coordinator("--rate", 100, out=f"run-{name}", prefix=pinned(1))
        agent = coordinator.agent("node", job.pid, prefix=pinned(1))
        coordinator.wait_for_ticks("node", 300)

        def speed(is_sampled, agent=agent, job=job):
            os.kill(agent.pid, signal.SIGCONT if is_sampled else signal.SIGSTOP)
            print(file=job.stdin, flush=True)
            return math.log(float(job.stdout.readline()))

        print_slowdown(name, speed, REAL_SECONDS)
        lab.close()


def standby(lab):
    crowd = lab.start("sh", "-c", "for i in $(seq 2000); do sleep 3600 & done; echo; wait")
    crowd.stdout.readline()
    worker = lab.target(PYTHON, *WORKER, prefix=pinned(0))
    for name, flags in [("standby", ["--nodes", 0]), ("paused", ["--paused"])]:
        agent = lab.coordinator(*flags, out=name).agent(
            "node", crowd.pid, worker.pid, prefix=pinned(1)
        )
        time.sleep(10)
        before = cpu_seconds(agent.pid)
        time.sleep(30)
        used = (cpu_seconds(agent.pid) - before) / 30
        print(f"a {name} agent among 2,000 processes: {used:.3%} of a core")
        agent.kill()


def fast(lab):
    coordinator = lab.coordinator("--rate", 10_000, prefix=pinned(1))
    coordinator.agent("node", lab.target(PYTHON, *WORKER, prefix=pinned(0)).pid, prefix=pinned(1))
    time.sleep(20)
    coordinator.stop()
    (node,) = coordinator.run.summary["nodes"]
    print(f"ticks on time at 10,000 Hz: {1 - node['late_ticks'] / node['ticks']:.1%}")


def long(lab):
    busy = lab.target(PYTHON, *WORKER, prefix=pinned(0))
    idle = [lab.target(PYTHON, *WORKER, "--idle").pid for _ in range(15)]
    inventor = lab.target(PYTHON, "restless.py", "code", prefix=pinned(0))
    scopes = {"busy": [busy.pid], "parked": idle, "node": [busy.pid, *idle, inventor.pid]}
    coordinators = {name: lab.coordinator("--rate", 100, out=name) for name in scopes}
    agents = {name: coordinators[name].agent(name, *pids) for name, pids in scopes.items()}
    readings = []
    for _ in range(10):
        time.sleep(60)
        readings.append(f"{memory_mib(agents['node'].pid):.1f}")
    print("agent's MiB each minute, with 16 workers and one that makes new code:", *readings)
    for coordinator in coordinators.values():
        coordinator.stop()

    def bytes_per(name, count):
        run = coordinators[name].run
        return (run.folder / "recording.sqlite").stat().st_size / run.summary["nodes"][0][count]

    print(f"recording: {bytes_per('busy', 'ticks'):.2f} bytes a sample of one worker's busy thread")
    print(f"recording: {bytes_per('parked', 'samples'):.4f} bytes a sample of 480 parked threads")


if __name__ == "__main__":
    cases = {case.__name__: case for case in [slowdown, real, standby, fast, long]}
    for chosen in sys.argv[1:] or cases:
        with tempfile.TemporaryDirectory(dir="/tmp") as folder, Lab(folder) as laboratory:
            cases[chosen](laboratory)
