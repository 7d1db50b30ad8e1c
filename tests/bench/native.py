"""What --native costs at 100 Hz: the agent's CPU beside py-spy's, and the job's slowdown.

usage: tests/bench/run.sh native [cost | slowdown]...
       tests/bench/run.sh native against PROFAGENT    (cost and whole stacks, beside another build)
"""

import signal
import statistics
import sys
import tempfile
import time

import cost
import footprint

from support.native import CUT
from support.processes import Lab, cpu_seconds_with_helper
from support.tools import BIN, CACHE, find_python, pinned

PY_SPY = [cost.PEERS / "conda/bin/py-spy", "record", "--native", "--idle", "-r", cost.RATE]
CASES = {
    "worker": [find_python("3.13"), "worker.py", "--seconds", 3600],
    "numpy and zlib": [sys.executable, "natives.py", "libraries"],
}
TORCH = [CACHE / "training/bin/python", "natives.py", "tensors"]
TURNS, TURN_SECONDS = 40, 0.5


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


class Side:
    """An agent with a job of its own. Both stand still but for their turns."""

    def __init__(self, lab, program, target, method):
        self.coordinator = lab.coordinator(
            "--rate", cost.RATE, method, out=f"run{len(lab.started)}"
        )
        self.job = lab.target(*target, prefix=pinned(0))
        flags = ["--coordinator", self.coordinator.address, "--pid", self.job.pid]
        self.agent = lab.start(*pinned(1), program, *flags)
        time.sleep(5)
        self.send(signal.SIGSTOP)

    def send(self, number):
        for process in [self.agent, self.job][:: 1 if number == signal.SIGSTOP else -1]:
            process.send_signal(number)

    def take_turn(self):
        """The result is in microseconds a tick."""
        self.send(signal.SIGCONT)
        time.sleep(TURN_SECONDS / 5)
        before, start = cpu_seconds_with_helper(self.agent.pid), time.monotonic()
        time.sleep(TURN_SECONDS)
        used, seconds = cpu_seconds_with_helper(self.agent.pid) - before, time.monotonic() - start
        self.send(signal.SIGSTOP)
        return used / seconds / cost.RATE * 1e6


def compare_builds_cost(programs, name, target, method):
    """They take turns, so that whatever else the machine does falls on both."""
    with tempfile.TemporaryDirectory() as folder, Lab(folder) as lab:
        sides = [Side(lab, program, target, method) for program in programs]
        turns = [[side.take_turn() for side in sides] for _ in range(TURNS)]
    other, ours = map(statistics.mean, zip(*turns))
    more = [100 * (after - before) / other for before, after in turns]
    error = 2 * statistics.stdev(more) / TURNS**0.5
    change = f"{statistics.mean(more):+4.0f}% ± {error:.0f}%"
    print(f"{name:15} {method:16} {other:6.0f} {ours:6.0f} {change}", flush=True)


def count_whole(program, target):
    """The shares of samples with uncut native frames, and of ticks that were late."""
    with tempfile.TemporaryDirectory() as folder, Lab(folder) as lab:
        coordinator = lab.coordinator("--rate", 500, "--native")
        flags = ["--coordinator", coordinator.address, "--pid", lab.target(*target).pid]
        lab.start(program, *flags, "--node", "node")
        coordinator.wait_for_ticks("node", 10_000)
        coordinator.stop()
        stacks = [(s, n) for s, n in coordinator.run.stacks() if any(not f.line for f in s)]
        (node,) = coordinator.run.summary["nodes"]
    whole = sum(count for stack, count in stacks if all(frame.name != CUT for frame in stack))
    late = node["late_ticks"] / node["ticks"]
    return f"{whole / node['samples']:6.1%} ({late:5.1%})"


def compare_builds(other):
    programs = [other, BIN / "profagent"]
    cases = {**CASES, "torch": TORCH} if TORCH[0].exists() else CASES
    print(f"{'us/tick':32}  other   ours")
    for name, target in cases.items():
        for method in ["--native", "--native=ptrace"][: 1 + (name in CASES)]:
            compare_builds_cost(programs, name, target, method)
    print("whole (late)    other           ours")
    for name, target in list(cases.items())[1:]:
        print(f"{name:15}", *(count_whole(program, target) for program in programs), flush=True)


if __name__ == "__main__" and sys.argv[1:2] == ["against"]:
    compare_builds(sys.argv[2])
elif __name__ == "__main__":
    for chosen in sys.argv[1:] or ["cost", "slowdown"]:
        {"cost": compare_cost, "slowdown": compare_slowdown}[chosen]()
