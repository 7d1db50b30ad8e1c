"""The jobs of tests/targets/training."""

import json
import sys

from support.needs import need_isolation, need_program
from support.runs import profctl
from support.tools import wait_for

QUIET = {"OMP_NUM_THREADS": 1, "HF_HUB_OFFLINE": 1, "JAX_PLATFORMS": "cpu"}


def start(lab, script, *words, env=()):
    need_isolation()
    python = need_program("training", "python")
    return lab.target(python, f"training/{script}", *words, env={**QUIET, **dict(env)})


def train(lab, *words):
    """The run of loop.py, with each rank's own timers as `timers`."""
    job = start(lab, "loop.py", *words)
    run = lab.profile(job)
    run.timers = json.loads(job.answer)
    return run


def steps(run, *options):
    return json.loads(profctl("steps", run.folder, "--json", *options).stdout)


def hangs(coordinator):
    return [finding for finding in coordinator.status()["findings"] if finding["kind"] == "hang"]


def begin(lab, job):
    coordinator = lab.coordinator()
    coordinator.agent("node", job.pid)
    coordinator.wait_for_ticks("node", 1)
    print(file=job.stdin, flush=True)
    return coordinator


def watch_for(lab, job, seconds):
    """Until the coordinator tells of a hang, or for that long."""
    coordinator = begin(lab, job)
    until = coordinator.status()["seconds"] + seconds
    wait_for(
        lambda: hangs(coordinator) or coordinator.status()["seconds"] > until, "a hang", 2 * seconds
    )
    coordinator.stop()
    return coordinator.run


def faulty(*words):
    return lambda lab: train(lab, "ranks=2", "width=300", *words)


def stuck(fault, *words, seconds=60):
    words = ["width=100", f"fault={fault}", *words]
    return lambda lab: watch_for(lab, start(lab, "loop.py", *words), seconds)


def waiting(kind, seconds):
    return lambda lab: watch_for(
        lab, lab.target(sys.executable, "training/deadlock.py", kind), seconds
    )


SCENARIOS = {
    "healthy": faulty("steps=300", "width=600"),
    "slow rank": faulty("ranks=3", "fault=rank"),
    "slow data": faulty("workers=1", "fault=data"),
    "one slow loader": faulty("workers=1", "fault=one-loader"),
    "stalls": faulty("steps=100", "fault=checkpoint,gc"),
    "scoring": faulty("steps=120", "fault=scoring,checkpoint"),
    "slowdown": faulty("steps=80", "fault=later"),
    "recompiles": lambda lab: lab.profile(start(lab, "frameworks.py", "compiled")),
    "mismatch": stuck("mismatch", "ranks=3"),
    "spinning rank": stuck("spin", "ranks=2"),
    "dead rank": stuck("die", "ranks=3"),
    "stuck loader": stuck("stuck-loader", "workers=1"),
    "long scoring": stuck("long-scoring", "ranks=2", seconds=22),
    "deadlock": waiting("locks", 60),
    "idle threads": waiting("idle", 35),
}
