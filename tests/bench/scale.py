"""One coordinator on one core, and on the other a swarm of agents with 16 busy workers at 100 Hz.

usage: tests/bench/run.sh scale [AGENTS[:SAMPLED]]...

The coordinator's CPU is measured over a minute in which every agent's segment is summed once. A
command's time runs from the start of profctl until the last agent has its plan. The swarm then
works for one agent after another, which adds to the time until the command is confirmed. All its
segments begin together, and the stop comes when they are about 45 s long. With over 2,000 sampled,
it watches a second minute, in which the rate may be lowered, and leaves out the stop.
"""

import sqlite3
import sys
import tempfile
import time
from contextlib import closing

from support.processes import Lab, cpu_seconds, memory_mib
from support.tools import BIN, pinned

SWARM_SIZE = 5000  # an agent takes two descriptors


def start_swarms(lab, coordinator, agents):
    command = [*pinned(1), BIN.parent / "tests" / "swarm", coordinator.address]
    return [
        lab.start(*command, min(agents - first, SWARM_SIZE), first)
        for first in range(0, agents, SWARM_SIZE)
    ]


def wait_for_plans(swarms):
    """Returns when the last agent got its own."""
    return max(float(swarm.stdout.readline()) for swarm in swarms)


def time_command(coordinator, swarms, command):
    began = time.monotonic()
    coordinator.control(command, "--timeout", 60)
    confirmed = time.monotonic()
    return f"{(wait_for_plans(swarms) - began) * 1e3:.0f} ({(confirmed - began) * 1e3:.0f}) ms"


def count_samples(coordinator):
    """`profctl status` would add its own work to the coordinator's."""
    path = coordinator.run.folder / "recording.sqlite"
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as recording:
        return recording.execute("SELECT sum(samples) FROM agents").fetchone()[0]


def measure_minute(coordinator, swarms):
    pids = [coordinator.process.pid, *(swarm.pid for swarm in swarms)]
    samples, before = count_samples(coordinator), [cpu_seconds(pid) for pid in pids]
    time.sleep(60)
    ours, *theirs = (cpu_seconds(pid) - used for pid, used in zip(pids, before))
    return (
        f"{(count_samples(coordinator) - samples) / 60:,.0f} samples a second on {ours / 60:.1%}"
        f" of a core (the swarm {sum(theirs) / 60:.0%}), in {memory_mib(pids[0], 'VmHWM'):.0f} MiB"
    )


def measure_status(coordinator):
    began = time.monotonic()
    coordinator.control("status")
    seconds = time.monotonic() - began
    return f"{seconds:.1f} s and {memory_mib(coordinator.process.pid, 'VmHWM'):.0f} MiB"


def measure_stop(lab, coordinator):
    pid, began = coordinator.process.pid, time.monotonic()
    stop = lab.start(BIN / "profctl", "stop", "--coordinator", coordinator.address)
    seconds, peak_mib, used, cpu_before = {}, 0, 0, cpu_seconds(pid)
    while stop.poll() is None and not (coordinator.run.folder / "summary.json").exists():
        peak_mib = memory_mib(pid, "VmHWM")
        for step in ["making the findings", "writing the timeline"]:
            if step in stop.log():
                seconds.setdefault(step, time.monotonic() - began)
        if "writing the timeline" not in seconds:
            used = cpu_seconds(pid) - cpu_before
        time.sleep(0.05)
    assert stop.wait() == 0, stop.log()
    done = time.monotonic() - began
    findings = seconds.get("writing the timeline", done)  # which is said just after them
    return (
        f"stored in {coordinator.run.summary['stop_seconds']:.2f} s, summed in"
        f" {seconds.get('making the findings', findings):.1f} s, findings in {findings:.1f} s"
        f" ({used:.1f} s of CPU), exported in {done:.0f} s and {peak_mib:.0f} MiB"
    )


def measure(agents, sampled=None):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, Lab(folder) as lab:
        flags = ["--rate", 100, "--stop-timeout", 60, "--nodes", sampled or agents]
        coordinator = lab.coordinator(*flags, prefix=pinned(0))
        began = time.monotonic()
        swarms = start_swarms(lab, coordinator, int(agents))
        seconds = wait_for_plans(swarms) - began
        print(f"{agents} agents, {sampled or agents} sampled, join in {seconds:.0f} s", flush=True)
        time.sleep(3)
        pause = time_command(coordinator, swarms, "pause")
        resume = time_command(coordinator, swarms, "resume")
        print(f"  reaches all (and is confirmed): pause {pause}, resume {resume}", flush=True)
        time.sleep(45)
        is_crowded = int(sampled or agents) > 2000
        for _ in range(1 + is_crowded):
            print(f"  {measure_minute(coordinator, swarms)}", flush=True)
        print(f"  status: {measure_status(coordinator)}")
        log = coordinator.process.log()
        rates = [line.split(" to ")[-1] for line in log.splitlines() if " the rate to " in line]
        redials = sum(swarm.log().count("lost the") for swarm in swarms)
        print(
            f"  {redials} connections and {log.count('out of touch')} nodes"
            f" lost; the rate: {', '.join(['100 Hz', *rates])}",
            flush=True,
        )
        if is_crowded:
            lab.kill(coordinator.process)
            return
        print(f"  stop: {measure_stop(lab, coordinator)}")
        size = (coordinator.run.folder / "recording.sqlite").stat().st_size
        print(f"  {size / coordinator.run.summary['samples']:.1f} bytes a sample", flush=True)


if __name__ == "__main__":
    for case in sys.argv[1:] or ["100", "1000", "5000", "10000:100"]:
        measure(*case.split(":"))
