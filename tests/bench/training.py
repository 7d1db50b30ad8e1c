"""Steps and phases against a job's own timers, and the memory to import a large trace."""

import json
import subprocess

import pytest

from support.runs import Run
from support.tools import BIN
from support.training import steps, train

JOBS = {
    "steps of under 1 ms": ["width=4", "steps=30000"],
    "steps of about a tick": ["width=600", "steps=4000"],
    "accumulation, with SGD": ["width=1200", "steps=1000", "accumulate=4", "optimizer=SGD"],
    "two ranks": ["ranks=2", "width=1200", "steps=800"],
    "a slow loader": ["width=1200", "steps=300", "workers=1", "fault=data"],
}


@pytest.mark.parametrize("job", JOBS)
def test_steps(lab, figure, job):
    run = train(lab, *JOBS[job])
    count = next(int(word[6:]) for word in JOBS[job] if word.startswith("steps="))
    for rank, timers in zip(steps(run)["ranks"], run.timers):
        median = timers.pop("median")
        figure.near(f"rank {rank['rank']}: steps", rank["steps"], count, 1)
        figure.near(f"median over {1000 * median:.2f} ms", rank["median_seconds"] / median, 1, 0.05)
        for phase, seconds in timers.items():
            if seconds > sum(timers.values()) / 10:
                figure.near(phase, rank["phase_seconds"][phase] / seconds, 1, 0.05)


def write_trace(path, size):
    """Operators three deep, each innermost launching a kernel. Returns the kernels' count."""
    shapes = {"Input Dims": [[256, 1024], [1024, 1024], [1024]], "Input type": ["float"] * 3}
    with path.open("w") as file:
        file.write('{"traceEvents": [{}')
        count = 0
        while file.tell() < size:
            at, count = 1.79e15 + 40 * count, count + 1
            host = {"ph": "X", "pid": 7, "tid": 7}
            for depth in range(3):
                times = {"ts": at + depth, "dur": 30 - 2 * depth}
                name = f"aten::op_{count % 50}_{depth}"
                event = {**host, **times, "cat": "cpu_op", "name": name, "args": shapes}
                file.write(",\n" + json.dumps(event))
            arguments = {"args": {"correlation": count, "device": 0}, "ts": at + 5, "dur": 9}
            call = {**host, **arguments, "cat": "cuda_runtime", "name": "cudaLaunchKernel"}
            name = f"void at::native::kernel_{count % 200}<{'float, ' * 20}>()"
            kernel = {**host, **arguments, "cat": "kernel", "name": name, "pid": 0}
            file.write(f",\n{json.dumps(call)},\n{json.dumps(kernel)}")
        file.write("]}")
    return count


def test_a_trace_of_a_gigabyte(lab, figure):
    count = write_trace(lab.folder / "trace.json", 10**9)
    command = [
        "/usr/bin/time",
        "-f",
        "%M %e",
        BIN / "profctl",
        "merge",
        "trace.json",
        "--out",
        "run",
    ]
    log = subprocess.run(command, cwd=lab.folder, capture_output=True, text=True, check=True).stderr
    kib, seconds = log.split()[-2:]
    figure(f"MiB to import it, in {seconds} s", int(kib) / 1024, high=256)
    rows = Run(lab.folder / "run").rows("--by", "kernel").values()
    figure.near("kernels", sum(row["count"] for row in rows), count, 0)
