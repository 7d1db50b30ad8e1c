"""Wrong clocks. Each is a known function of the true one, so errors can be measured."""

import json
import sys

from support.network import Host
from support.tools import compile_c

HOUR = 3600


def wrong_clock(lab, ppm):
    """An agent's variables. Its real time steps once there is a file named step."""
    library = compile_c(
        sys.executable, "wrong_clock.c", lab.folder / "clock.so", "-shared", "-fPIC"
    )
    return {"LD_PRELOAD": library, "DRIFT_PPM": ppm, "STEP_FILE": lab.folder / "step"}


def errors(run, name, *to_true):
    """In seconds, at the start and end of each life of the node's agent."""
    query = """SELECT min(start_ns) / 1e9, max(end_ns) / 1e9, started_monotonic_ns / 1e9
        FROM segments JOIN nodes ON node = nodes.id, run WHERE name = ? GROUP BY agent"""
    lives = run.query(query, name)
    events = json.loads(run.export("chrome", "--node", name))["traceEvents"]
    shown = [event["ts"] / 1e6 for event in events if event["ph"] in "BE"]
    assert len(lives) == len(to_true)
    truths = [
        clock(time) - origin for clock, (*ends, origin) in zip(to_true, lives) for time in ends
    ]
    # A tick that read no thread has no slice, which moves an end inwards by a whole period.
    (node,) = [node for node in run.summary["nodes"] if node["name"] == name]
    empty_ticks = max(node["ticks"] - node["samples"], 0)
    empty = [count / run.summary["rate"] for count in range(empty_ticks + 1)]
    return [
        min(abs(time - truth - inwards * shift) for time in shown for shift in empty)
        for truth, inwards in zip(truths, [1, -1] * len(lives))
    ]


def bound(run, name):
    return next(n["clock_error_seconds"] for n in run.summary["nodes"] if n["name"] == name)


def shifted(seconds):
    return ["unshare", "--time", "--monotonic", str(seconds), "--fork"]


def record_three_wrong_nodes(lab, act, address, seconds):
    """Returns the run, and each node's worst error."""
    coordinator = lab.coordinator(listen=address)
    coordinator.agent("ahead", act("idle").pid, prefix=Host(lab).prefix + shifted(HOUR))
    for name, ppm in [("fast", 100), ("slow", -100)]:
        coordinator.agent(name, act("idle").pid, prefix=Host(lab).prefix, env=wrong_clock(lab, ppm))
    clocks = {
        "ahead": lambda time: time - HOUR,
        "fast": lambda time: (time - HOUR) / 1.0001,
        "slow": lambda time: (time - HOUR) / 0.9999,
    }
    for name in clocks:
        coordinator.wait_for_targets(name)
    coordinator.wait_for_ticks("slow", 50 * seconds)
    (lab.folder / "step").touch()
    coordinator.wait_for_ticks("slow", 50 * seconds)
    coordinator.stop()
    run = coordinator.run
    return run, {name: max(errors(run, name, to_true)) for name, to_true in clocks.items()}
