#!/usr/bin/env python3
"""Profiles a PyTorch load on a real GPU, and compares our figures with nvidia-smi's.

Run it with a Python that has torch, on an otherwise idle GPU, after building.
"""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from support.processes import Lab, cpu_seconds
from support.runs import profctl

SECONDS, ROUNDS = 2, 4
MIB = 1 << 20


def ask_smi(*flags):
    return ["nvidia-smi", "--id=0", "--format=csv,noheader,nounits", *flags]


def measure(lab):
    job = lab.target(
        sys.executable, "gpu_load.py", SECONDS, ROUNDS, env={"CUDA_VISIBLE_DEVICES": 0}
    )
    coordinator = lab.coordinator(*sys.argv[1:])
    agent = coordinator.agent("node", job.pid)
    coordinator.wait_for_ticks("node", 200)
    start, cpu = coordinator.status()["seconds"], cpu_seconds(agent.pid)
    smi = lab.start(*ask_smi("--query-gpu=utilization.gpu,power.draw,memory.used", "-lms", 50))
    print(file=job.stdin, flush=True)
    job.stdout.readline()
    smi.terminate()
    end, cpu = coordinator.status()["seconds"], cpu_seconds(agent.pid) - cpu
    held = subprocess.check_output(ask_smi("--query-compute-apps=used_memory"), text=True)
    coordinator.stop()
    print(f"the agent took {100 * cpu / (end - start):.1f}% of a core")
    lines = smi.stdout.read().split("\n")[:-1]
    columns = zip(*(map(float, line.split(",")) for line in lines))
    return coordinator.run, ["--from", start, "--to", end], *columns, float(held.split()[0])


def main():
    print(subprocess.check_output(ask_smi("--query-gpu=name,driver_version"), text=True), end="")
    with tempfile.TemporaryDirectory() as folder, Lab(Path(folder)) as lab:
        run, during, use, power, memory, held = measure(lab)
        print(profctl("report", run.folder, "--top", 6, *during).stdout)
        report = run.report(*during)
    ours = {(c["name"], "pid" in c): c for c in report["counters"] if "gpu" in c}
    seconds = {row["name"]: row.get("total_gpu_seconds", 0) for row in report["rows"]}
    mean_use, mean_power = statistics.mean(use), statistics.mean(power)
    comparisons = [
        ("device use, %", ours["gpu_use", False]["mean"] * 100, mean_use, 5),
        ("process use, %", ours["gpu_use", True]["mean"] * 100, mean_use, 8),
        ("power, W", ours["gpu_power", False]["mean"], mean_power, mean_power / 10),
        ("device memory, MiB", ours["gpu_memory", False]["peak"] / MIB, max(memory), 16),
        ("process memory, MiB", ours["gpu_memory", True]["peak"] / MIB, held, 16),
        ("GPU time in train(), %", 100 * seconds["train"] / seconds["<module>"], 100, 25),
    ]
    print(f"{'':24}{'ours':>8}{'expected':>10}")
    for name, found, expected, slack in comparisons:
        print(f"{name:24}{found:8.1f}{expected:10.1f}", "WRONG" * (abs(found - expected) > slack))
    return any(abs(found - expected) > slack for _, found, expected, slack in comparisons)


if __name__ == "__main__":
    sys.exit(main())
