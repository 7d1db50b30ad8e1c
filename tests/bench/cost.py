"""The profiler's CPU per tick at 100 Hz: ours beside each peer's, on the same interpreter.

usage: tests/bench/run.sh cost [dask | ray | ddp | asyncio | worker | node | restless]...

Targets run on one core and profilers on another. A peer that falls behind is credited with every
tick that it should have taken. The first four are real jobs. There ours must take at most a fifth
of the cheapest peer's CPU, and keep its rate and its memory under default settings. It may
use both cores there, so that reads from a thread's own core count.
"""

import platform
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

from support import clusters
from support.processes import Lab, cpu_seconds_with_helper, memory_mib
from support.tools import CACHE, find_python, pinned

RATE = 100
SECONDS = 3
ROUNDS = 3
DEFAULT_BUDGET = 5

PEERS = CACHE / "peers"
# The wheel needs a newer glibc than Debian 12 has.
LIBC = PEERS / "libc" / f"{platform.machine()}-conda-linux-gnu" / "sysroot" / "lib64"
WITH_NEW_LIBC = [*LIBC.glob("ld-linux*"), "--library-path", LIBC]
# Each with the newest interpreter that it reads, and the end of its command line.
PROFILERS = {
    "py-spy": (
        "3.13",
        [
            PEERS / "conda/bin/py-spy",
            "record",
            "--nonblocking",
            "--idle",
            "-r",
            RATE,
            "-f",
            "raw",
            "-o",
            "out",
            "-p",
        ],
    ),
    "Austin 3.7": (
        "3.13",
        [PEERS / "conda/bin/austin", "-i", 10**6 // RATE, "-b", "-o", "out", "-p"],
    ),
    "austin-dist": (
        "3.13",
        [*WITH_NEW_LIBC, PEERS / "pypi/bin/austin", "-i", 10**6 // RATE, "-o", "out", "-p"],
    ),
    "profiling.sampling": (
        "3.15",
        [
            find_python("3.15"),
            "-m",
            "profiling.sampling",
            "attach",
            "-a",
            "-r",
            RATE,
            "-d",
            3600,
            "--collapsed",
            "-o",
            "out",
        ],
    ),
}
REAL_JOBS = ["dask", "ray", "ddp", "asyncio"]
MIN_RATIO, MAX_MIB = 5, 20
CASES = {
    "worker": [["worker.py", "--seconds", 3600]],
    "node": [["worker.py", "--seconds", 3600]] + 15 * [["worker.py", "--seconds", 3600, "--idle"]],
    "restless": [["restless.py", "stacks"]],
}


class CrashError(Exception):
    pass


def microseconds_per_tick(profilers, warm_up_seconds):
    """Of all their threads."""
    time.sleep(warm_up_seconds)
    before, start = sum(cpu_seconds_with_helper(p.pid) for p in profilers), time.monotonic()
    time.sleep(SECONDS)
    for profiler in profilers:
        if profiler.poll() is not None:
            raise CrashError(profiler.log())
    used = sum(cpu_seconds_with_helper(p.pid) for p in profilers) - before
    return used / ((time.monotonic() - start) * RATE) * 1e6


def measure_us(pids, *flags):
    with tempfile.TemporaryDirectory() as folder, Lab(folder) as lab:
        coordinator = lab.coordinator("--rate", RATE, *flags, prefix=pinned(1))
        # The agent takes a few seconds to trust its caches, and to see that a worker is idle.
        cost = microseconds_per_tick([coordinator.agent("node", *pids, prefix=pinned(1))], 5)
        node = coordinator.nodes()["node"]
        assert sum(p["sampled"] for p in node["processes"]) == len(pids) and node["samples"]
        return cost


def measure_peer(command, pids):
    """Sixteen copies would not fit on a core, so one on each kind of worker stands for its kind."""
    cost = 0
    for pid, copies in zip(pids[:2], [1, len(pids) - 1]):
        with tempfile.TemporaryDirectory() as folder, Lab(folder) as lab:
            cost += copies * microseconds_per_tick([lab.start(*pinned(1), *command, pid)], 1.5)
    return cost


def print_costs(case, version, ours, theirs):
    print(f"{case:9} {version:7} {'profagent':19} {ours:8.0f}")
    for name, cost in theirs.items():
        print(f"{case:9} {version:7} {name:19} {cost:8.0f}   1/{cost / ours:.1f}", flush=True)


def compare(case, version):
    peers = {name: command for name, (needs, command) in PROFILERS.items() if needs == version}
    with tempfile.TemporaryDirectory() as folder, Lab(folder) as lab:
        pids = [lab.target(find_python(version), *t, prefix=pinned(0)).pid for t in CASES[case]]
        rounds = [
            [measure_us(pids), *(measure_peer(c, pids) for c in peers.values())]
            for _ in range(ROUNDS)
        ]
    ours, *theirs = map(statistics.median, zip(*rounds))
    print_costs(case, version, ours, dict(zip(peers, theirs)))


def measure_on_real_job(job, *flags):
    """The cost, the pids that were sampled, and the agent's MiB."""
    with tempfile.TemporaryDirectory() as folder, Lab(folder) as lab:
        coordinator = lab.coordinator("--cpu-budget", DEFAULT_BUDGET, prefix=pinned(1))
        agent = coordinator.agent("node", job.pid, flags=flags, prefix=pinned(0, 1))
        cost = microseconds_per_tick([agent], 8)
        pids = [pid for pid, process in coordinator.processes("node").items() if process["sampled"]]
        mib = memory_mib(agent.pid, "VmHWM")
        coordinator.stop()
        messages = [finding["message"] for finding in coordinator.run.summary["findings"]]
        return cost, pids, mib, [text for text in messages if re.search("slowed|only about", text)]


def measure_copies(command, pids):
    """A peer needs a copy for each process that we sample."""
    with tempfile.TemporaryDirectory() as folder, Lab(folder) as lab:
        copies = [lab.start(*pinned(1), *command, pid) for pid in pids]
        try:
            return microseconds_per_tick(copies, 1.5)
        except CrashError as crash:
            print(f"{command[0]} crashed, and misses a round:", *str(crash).splitlines()[:2])
            return None


def compare_on_real_job(name):
    """Whether it met every target."""
    peers = {peer: command for peer, (needs, command) in PROFILERS.items() if needs == "3.13"}
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, Lab(folder) as lab:
        clusters.prepare(lab, Path(folder))
        job = lab.target(CACHE / "jobs/bin/python", "real_jobs.py", name, prefix=pinned(0))
        rounds, most_mib, most_bare_mib, complaints = [], 0, 0, []
        for _ in range(ROUNDS):
            cost, pids, mib, slowed = measure_on_real_job(job)
            bare, _, bare_mib, _ = measure_on_real_job(job, "--no-census")
            most_bare_mib = max(most_bare_mib, bare_mib)
            rounds.append(
                [cost, bare, *(measure_copies(command, pids) for command in peers.values())]
            )
            most_mib, complaints = max(most_mib, mib), complaints + slowed
    ours, bare, *others = ([cost for cost in costs if cost] for costs in zip(*rounds))
    ours, bare = statistics.median(ours), statistics.median(bare)
    theirs = {peer: statistics.median(costs) for peer, costs in zip(peers, others) if costs}
    print_costs(name, "3.13", ours, theirs)
    print(f"{name:9} {bare:.0f} and {most_bare_mib:.1f} MiB with --no-census")
    # It lowers the rate only when its credit is spent, which takes longer than a round.
    if bare * RATE / 1e6 > DEFAULT_BUDGET / 100:
        complaints.append("over its budget, so it would lower its rate")
    print(f"{name:9} {len(pids)} processes, {most_mib:.1f} MiB;", *complaints or ["100 Hz held"])
    return min(theirs.values()) >= MIN_RATIO * ours and most_mib < MAX_MIB and not complaints


def main(chosen):
    print("case      python  profiler             us/tick   ours/theirs")
    missed = [name for name in chosen if name in REAL_JOBS and not compare_on_real_job(name)]
    for case in filter(CASES.get, chosen):
        for version in sorted({version for version, _ in PROFILERS.values()}):
            compare(case, version)
    return f"missed a target on: {', '.join(missed)}" if missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or [*REAL_JOBS, *CASES]))
