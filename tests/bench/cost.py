"""The profiler's CPU per tick at 100 Hz: ours beside each peer's, on the same interpreter.

usage: tests/bench/run.sh cost [worker | node | restless]...

Targets run on one core and profilers on another. A peer that falls behind is credited with every
tick that it should have taken.
"""

import platform
import statistics
import sys
import tempfile
import time

from support.processes import Lab, cpu_seconds
from support.tools import CACHE, find_python, pinned

RATE = 100
SECONDS = 3
ROUNDS = 3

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
CASES = {
    "worker": [["worker.py", "--seconds", 3600]],
    "node": [["worker.py", "--seconds", 3600]] + 15 * [["worker.py", "--seconds", 3600, "--idle"]],
    "restless": [["restless.py", "stacks"]],
}


def microseconds_per_tick(profiler, warm_up_seconds):
    time.sleep(warm_up_seconds)
    before, start = cpu_seconds(profiler.pid), time.monotonic()
    time.sleep(SECONDS)
    assert profiler.poll() is None, profiler.log()
    used = cpu_seconds(profiler.pid) - before
    return used / ((time.monotonic() - start) * RATE) * 1e6


def measure_us(pids, *flags):
    with tempfile.TemporaryDirectory() as folder, Lab(folder) as lab:
        coordinator = lab.coordinator("--rate", RATE, *flags, prefix=pinned(1))
        # The agent takes a few seconds to trust its caches, and to see that a worker is idle.
        cost = microseconds_per_tick(coordinator.agent("node", *pids, prefix=pinned(1)), 5)
        node = coordinator.nodes()["node"]
        assert sum(p["sampled"] for p in node["processes"]) == len(pids) and node["samples"]
        return cost


def measure_peer(command, pids):
    """Sixteen copies would not fit on a core, so one on each kind of worker stands for its kind."""
    cost = 0
    for pid, copies in zip(pids[:2], [1, len(pids) - 1]):
        with tempfile.TemporaryDirectory() as folder, Lab(folder) as lab:
            cost += copies * microseconds_per_tick(lab.start(*pinned(1), *command, pid), 1.5)
    return cost


def compare(case, version):
    peers = {name: command for name, (needs, command) in PROFILERS.items() if needs == version}
    with tempfile.TemporaryDirectory() as folder, Lab(folder) as lab:
        pids = [lab.target(find_python(version), *t, prefix=pinned(0)).pid for t in CASES[case]]
        rounds = [
            [measure_us(pids), *(measure_peer(c, pids) for c in peers.values())]
            for _ in range(ROUNDS)
        ]
    ours, *theirs = map(statistics.median, zip(*rounds))
    print(f"{case:9} {version:7} {'profagent':19} {ours:8.0f}")
    for name, cost in zip(peers, theirs):
        print(f"{case:9} {version:7} {name:19} {cost:8.0f}   1/{cost / ours:.1f}", flush=True)


if __name__ == "__main__":
    print("case      python  profiler             us/tick   ours/theirs")
    for chosen in sys.argv[1:] or CASES:
        for needed in sorted({version for version, _ in PROFILERS.values()}):
            compare(chosen, needed)
