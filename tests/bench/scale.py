"""One coordinator on one core, and on the other a swarm of agents with 16 busy workers at 100 Hz.

usage: tests/bench/run.sh scale [AGENTS[:SAMPLED]]...

The coordinator's CPU is measured over a minute in which every agent's segment is summed once. A
command's time runs from the start of profctl until the last agent has its plan. The swarm works
for one agent after another, which adds to that time and to the stop's.
"""

import json
import sys
import tempfile
import time

from support.processes import Lab, cpu_seconds, memory_mib
from support.tools import BIN, pinned


def time_command(coordinator, swarm, command):
    began = time.monotonic()
    coordinator.control(command, "--timeout", 60)
    confirmed = time.monotonic()
    return (
        f"{(float(swarm.stdout.readline()) - began) * 1e3:.0f} ({(confirmed - began) * 1e3:.0f}) ms"
    )


def count_samples(coordinator):
    return json.loads(coordinator.control("status", "--json").stdout)["samples"], time.monotonic()


def measure(agents, sampled=None):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, Lab(folder) as lab:
        flags = ["--rate", 100, "--stop-timeout", 60, "--nodes", sampled or agents]
        coordinator = lab.coordinator(*flags, prefix=pinned(0))
        pid = coordinator.process.pid
        swarm = lab.start(*pinned(1), BIN.parent / "tests" / "swarm", coordinator.address, agents)
        swarm.stdout.readline()
        time.sleep(3)
        pause = time_command(coordinator, swarm, "pause")
        resume = time_command(coordinator, swarm, "resume")
        time.sleep(40)

        before, began = count_samples(coordinator)
        used = [-cpu_seconds(pid), -cpu_seconds(swarm.pid)]
        time.sleep(60)
        used = [used[0] + cpu_seconds(pid), used[1] + cpu_seconds(swarm.pid)]
        after, ended = count_samples(coordinator)
        running_mib = memory_mib(pid, "VmHWM")

        stop = lab.start(BIN / "profctl", "stop", "--coordinator", coordinator.address)
        peak_mib, stop_began = running_mib, time.monotonic()
        while stop.poll() is None and not (coordinator.run.folder / "summary.json").exists():
            peak_mib = memory_mib(pid, "VmHWM")
            time.sleep(0.05)
        assert stop.wait() == 0, stop.log()
        stop_seconds, summary = time.monotonic() - stop_began, coordinator.run.summary
        size = (coordinator.run.folder / "recording.sqlite").stat().st_size
        timeline_mib = (coordinator.run.folder / "timeline.pftrace").stat().st_size / 2**20
        print(
            f"{agents} agents, {sampled or agents} sampled:"
            f" {(after - before) / (ended - began):,.0f} samples a second on"
            f" {used[0] / 60:.1%} of a core (the swarm {used[1] / 60:.0%}),"
            f" in {running_mib:.0f} MiB ({peak_mib:.0f} with the export),"
            f" at {size / summary['samples']:.1f} bytes each\n"
            f"  reaches all (and is confirmed): resume {resume}, pause {pause}\n"
            f"  stop: stored in {summary['stop_seconds']:.2f} s, exported in {stop_seconds:.0f} s\n"
            f"  {swarm.log().count('lost the')} connections lost;"
            f" a timeline of {timeline_mib:.0f} MiB",
            flush=True,
        )


if __name__ == "__main__":
    for case in sys.argv[1:] or ["100", "1000", "2000", "5000:1000"]:
        measure(*case.split(":"))
