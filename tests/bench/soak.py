"""A continuous coordinator and its agents are killed and restarted at random, under real jobs.

usage: tests/bench/run.sh soak [--minutes N] [--seed N] [--folder DIR]

What was taken is known without the store. An agent samples from the moment at which it logs so
until it is signalled, and each job notes its own times. It exits with 1 if the store has more than
that, or lacks more than the end of an agent may cost.
"""

import argparse
import json
import math
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from dataclasses import dataclass

from support.network import free_address
from support.processes import Lab, memory_mib
from support.runs import profctl
from support.tools import BIN, wait_for

RATE = 100
MORTALS, SURVIVOR = ["a", "b", "c"], "steady"  # the last is never killed, so a leak would show
# In seconds. The first two are how well this script can know when an agent began and ended.
SLACK = 0.5
MAY_COST = {signal.SIGTERM: SLACK, signal.SIGKILL: 3}
EXACTNESS = 0.1  # between those ends
JOBS_EXACTNESS = 0.005  # a share; each call is only known to a tick


@dataclass
class Life:
    """Of an agent, while it sampled, by the monotonic clock."""

    start: float = math.inf
    end: float = math.inf
    ending: signal.Signals = signal.SIGTERM

    def certain(self):
        return self.start + SLACK, self.end - MAY_COST[self.ending]

    def possible(self):
        return self.start - SLACK, self.end + SLACK


class Node:
    def __init__(self, lab, name, address):
        self.lab, self.name, self.address = lab, name, address
        self.diary = lab.folder / f"{name}.diary"
        self.launcher = lab.target(sys.executable, "comings_and_goings.py", self.diary)
        self.lives, self.lines = [], []
        self.start()

    def start(self):
        flags = ["--coordinator", self.address, "--node", self.name, "--pid", self.launcher.pid]
        flags += ["--spool", self.lab.folder / "spool"]
        self.process = self.lab.start(BIN / "profagent", *flags, stderr=subprocess.STDOUT)
        self.lives.append(Life())
        self.listener = threading.Thread(
            target=self._listen, args=[self.process.stdout, self.lives[-1]], daemon=True
        )
        self.listener.start()

    def _listen(self, log, life):
        for line in log:
            if line.endswith(": sampling\n"):
                life.start = min(life.start, time.monotonic())
            self.lines.append(line)

    def end(self, number):
        assert self.process.poll() is None, self.lines[-10:]
        self.lives[-1].end, self.lives[-1].ending = time.monotonic(), number
        self.process.send_signal(number)
        assert self.process.wait(60) in (0, 3, -number), self.lines[-10:]
        self.listener.join()

    def sampled_lives(self):
        return [life for life in self.lives if life.start < life.end]

    def calls(self):
        """When each call of `measured` began and ended."""
        began = {}
        for word, pid, moment in map(str.split, self.diary.read_text().splitlines()):
            if word == "in":
                began[pid] = float(moment)
            else:
                yield began.pop(pid), float(moment)
        yield from ((moment, math.inf) for moment in began.values())


class Service:
    def __init__(self, lab):
        self.lab, self.address = lab, free_address()
        self.start()

    def start(self):
        self.coordinator = self.lab.coordinator("--continuous", "--rate", RATE, listen=self.address)
        self.process, self.run = self.coordinator.process, self.coordinator.run

    def end(self, number):
        assert self.process.poll() is None, self.process.log()
        self.process.send_signal(number)
        assert self.process.wait(60) in (0, -signal.SIGKILL), self.process.log()


def do_harm(service, nodes, chance):
    """Returns what it did."""
    node = chance.choice(nodes)
    first, second = (chance.choice(list(MAY_COST)) for _ in range(2))
    kind = chance.choice(["coordinator", "agent", "both at once", "one after the other", "stall"])
    if kind == "coordinator":
        service.end(first)
        time.sleep(chance.uniform(0, 20))
        service.start()
    elif kind == "agent":
        node.end(first)
        time.sleep(chance.uniform(0, 3))
        node.start()
    elif kind == "stall":
        service.process.send_signal(signal.SIGSTOP)
        time.sleep(chance.uniform(0, 12))
        node.end(first)
        node.start()
        service.process.send_signal(signal.SIGCONT)
    else:
        service.end(second)
        time.sleep(0 if kind == "both at once" else chance.uniform(1, 20))
        node.end(first)
        for each in chance.sample([service, node], 2):
            time.sleep(chance.uniform(0, 3))
            each.start()
    return f"{kind} ({first.name})"


def print_memory(minutes, service, nodes):
    sizes = [f"{node.name} {memory_mib(node.process.pid):.1f}" for node in nodes]
    stored = sum(file.stat().st_size for file in service.run.folder.glob("recording.sqlite"))
    print(
        f"{minutes:5.1f} min, MiB: coordinator {memory_mib(service.process.pid):.1f},",
        f"agents {', '.join(sizes)}; store {stored / 2**20:.1f}",
        flush=True,
    )


def overlap(ranges, others):
    return sum(max(min(b, d) - max(a, c), 0) for a, b in ranges for c, d in others)


class Audit:
    def __init__(self, run):
        self.run, self.faults = run, []
        ((self.origin,),) = run.query("SELECT started_monotonic_ns / 1e9 FROM run")

    def stored(self, function, *options):
        """Seconds."""
        words = ["report", self.run.folder, "--json", "--quick", "--state", "all", *options]
        rows = json.loads(profctl(*words).stdout)["rows"]
        return sum(row["total_seconds"] for row in rows if row["name"] == function)

    def witnessed(self, node, start, end):
        times = [f"{max(moment - self.origin, 0):.3f}s" for moment in (start, end)]
        scope = ["--node", node.name, "--pid", node.launcher.pid]
        return self.stored("witness", *scope, "--from", times[0], "--to", times[1])

    def require(self, what, least, seconds, most):
        if not least <= seconds <= most:
            self.faults.append(f"{what}: {seconds:.2f} s stored, not {least:.2f} to {most:.2f}")

    def check_lives(self, node):
        """Returns the seconds that were taken, and the most that one end cost, by its signal."""
        costs = Counter()
        for number, life in enumerate(node.sampled_lives(), 1):
            what = f"node {node.name}, agent {number}"
            start, end = life.certain()
            if start < end:
                seconds = self.witnessed(node, start, end)
                self.require(what, end - start - EXACTNESS, seconds, end - start + EXACTNESS)
                tail = self.witnessed(node, end, life.end)
                self.require(f"{what}, at its end", 0, tail, life.end - end + EXACTNESS)
                costs[life.ending] = max(costs[life.ending], life.end - end - tail)
        return sum(life.end - life.start for life in node.sampled_lives()), costs

    def check(self, node):
        lives, scope = node.sampled_lives(), ["--node", node.name, "--from", 0]
        taken, costs = self.check_lives(node)
        stored = self.stored("witness", *scope, "--pid", node.launcher.pid)
        least = taken - sum(MAY_COST[life.ending] + SLACK for life in lives)
        self.require(f"node {node.name}", least, stored, taken + SLACK * len(lives))

        calls = list(node.calls())
        jobs_taken = overlap(calls, [(life.start, life.end) for life in lives])
        jobs_stored = self.stored("measured", *scope)
        self.require(
            f"the jobs of node {node.name}",
            overlap(calls, [life.certain() for life in lives]) * (1 - JOBS_EXACTNESS),
            jobs_stored,
            overlap(calls, [life.possible() for life in lives]) * (1 + JOBS_EXACTNESS),
        )
        endings = Counter(life.ending for life in lives)
        handovers = sum("that an earlier agent left" in line for line in node.lines)
        print(
            f"node {node.name}: {handovers} spools taken over;",
            *(f"{n} x {s.name} cost at most {costs[s]:.2f} s each;" for s, n in endings.items()),
            f"\n  launcher: {taken * RATE:,.0f} samples taken, {stored * RATE:,.0f} stored",
            f"\n  {len(calls)} calls in jobs: {jobs_taken * RATE:,.0f} taken,",
            f"{jobs_stored * RATE:,.0f} stored",
            flush=True,
        )


def soak(lab, minutes, chance):
    (lab.folder / "spool").mkdir()
    service = Service(lab)
    nodes = [Node(lab, name, service.address) for name in [*MORTALS, SURVIVOR]]
    start, harms, printed = time.monotonic(), Counter(), -math.inf
    while (passed := (time.monotonic() - start) / 60) < minutes:
        time.sleep(chance.uniform(0, 20))
        if passed - printed >= minutes / 20:
            print_memory(printed := passed, service, nodes)
        harms[do_harm(service, nodes[:-1], chance)] += 1

    wait_for(lambda: all(node.lives[-1].start < math.inf for node in nodes), "the agents")
    wait_for(lambda: not any((lab.folder / "spool").iterdir()), "the spools to empty")
    print_memory((time.monotonic() - start) / 60, service, nodes)
    for node in nodes:
        node.end(signal.SIGTERM)
        lab.kill(node.launcher)
    listed = service.coordinator.nodes()
    service.end(signal.SIGTERM)
    print("faults:", ", ".join(f"{count} x {harm}" for harm, count in sorted(harms.items())))
    for name, node in listed.items():
        print(f"the run says of {name}: {node['lost_seconds']} s lost, {node['gap_seconds']} s gap")

    audit = Audit(service.run)
    if set(listed) != {node.name for node in nodes}:
        audit.faults.append(f"the nodes are {sorted(listed)}")
    for node in nodes:
        audit.check(node)
    return audit.faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--folder", help="keep the run and the logs in this empty folder")
    options = parser.parse_args()
    print(f"{options.minutes:g} minutes, seed {options.seed}", flush=True)
    with tempfile.TemporaryDirectory() as scratch, Lab(options.folder or scratch) as lab:
        faults = soak(lab, options.minutes, random.Random(options.seed))
    print(*faults or ["nothing is doubled, and nothing lost beyond the bound"], sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
