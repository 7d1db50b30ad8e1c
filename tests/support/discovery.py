"""When an agent finds a process."""

import json


def ask(launcher, line):
    print(line, file=launcher.stdin, flush=True)
    pid, moment = launcher.stdout.readline().split()
    return int(pid), float(moment)


def first_seen(run, pid, function=None):
    """When the process first shows on the timeline, in real time."""
    events = json.loads(run.export("chrome", "--pid", pid))["traceEvents"]
    ((start_ns,),) = run.query("SELECT started_real_ns FROM run")
    return (
        start_ns / 1e9
        + min(e["ts"] for e in events if e["ph"] == "B" and function in (None, e["name"])) / 1e6
    )


def sampled(coordinator):
    return {pid for pid, process in coordinator.processes("node").items() if process["sampled"]}
