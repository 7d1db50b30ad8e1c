"""What --native costs at 100 Hz: the agent's CPU beside py-spy's, and the job's slowdown.

usage: tests/bench/run.sh native [cost | slowdown]...
"""

import statistics
import sys
import tempfile

import cost
import footprint

from support.processes import Lab
from support.tools import find_python, pinned

PY_SPY = [cost.PEERS / "conda/bin/py-spy", "record", "--native", "--idle", "-r", cost.RATE]
CASES = {
    "worker": [find_python("3.13"), "worker.py", "--seconds", 3600],
    "numpy and zlib": [sys.executable, "natives.py", "libraries"],
}


def compare_cost():
    print("us/tick            perf  ptrace  py-spy   perf/py-spy")
    for name, target in CASES.items():
        with tempfile.TemporaryDirectory() as folder, Lab(folder) as lab:
            pids = [lab.target(*target, prefix=pinned(0)).pid]
            rounds = [
                [
                    cost.measure_us(pids, "--native"),
                    cost.measure_us(pids, "--native=ptrace"),
                    cost.measure_peer([*PY_SPY, "-f", "raw", "-o", "out", "-p"], pids),
                ]
                for _ in range(cost.ROUNDS)
            ]
        perf, ptrace, peer = map(statistics.median, zip(*rounds))
        print(f"{name:15} {perf:7.0f} {ptrace:7.0f} {peer:7.0f}   1/{peer / perf:.1f}", flush=True)


def compare_slowdown():
    """Not of ptrace: an agent that is stopped at the wrong moment holds the job."""
    with tempfile.TemporaryDirectory() as folder, Lab(folder) as lab:
        footprint.slowdown(lab, "--native", seconds=0.05)


if __name__ == "__main__":
    for chosen in sys.argv[1:] or ["cost", "slowdown"]:
        {"cost": compare_cost, "slowdown": compare_slowdown}[chosen]()
