"""Wrong clocks. Each is a known function of the true one, so errors can be measured."""

import json
import sys

import pytest

from support.network import Host, Relay, delay
from support.tools import compile_c, wait_for

HOUR = 3600
pytestmark = pytest.mark.alone


@pytest.fixture
def wrong_clock(lab):
    library = compile_c(
        sys.executable, "wrong_clock.c", lab.folder / "clock.so", "-shared", "-fPIC"
    )
    return lambda ppm: {
        "LD_PRELOAD": library,
        "ASAN_OPTIONS": "verify_asan_link_order=0",
        "DRIFT_PPM": ppm,
        "STEP_FILE": lab.folder / "step",
    }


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
    return [min(abs(time - truth) for time in shown) for truth in truths]


def bound(run, name):
    return next(n["clock_error_seconds"] for n in run.summary["nodes"] if n["name"] == name)


def shifted(seconds):
    return ["unshare", "--time", "--monotonic", str(seconds), "--fork"]


@pytest.mark.sampling_statistics
def test_clocks_that_are_apart_drift_and_step_line_up(lab, act, address, wrong_clock):
    coordinator = lab.coordinator(listen=address)
    coordinator.agent("ahead", act("idle").pid, prefix=Host(lab).prefix + shifted(HOUR))
    for name, ppm in [("fast", 100), ("slow", -100)]:
        coordinator.agent(name, act("idle").pid, prefix=Host(lab).prefix, env=wrong_clock(ppm))
    coordinator.wait_for_ticks("slow", 600)
    (lab.folder / "step").touch()
    coordinator.wait_for_ticks("slow", 600)
    coordinator.stop()
    clocks = {
        "ahead": lambda time: time - HOUR,
        "fast": lambda time: (time - HOUR) / 1.0001,
        "slow": lambda time: (time - HOUR) / 0.9999,
    }
    for name, to_true in clocks.items():
        worst = max(errors(coordinator.run, name, to_true))
        print(f"{name}: off by {worst * 1e6:.0f} us, of {bound(coordinator.run, name) * 1e6:.0f}")
        assert worst < min(0.0005, bound(coordinator.run, name))
    query = """SELECT round((max(real_offset_ns) - min(real_offset_ns)) / 1e9)
        FROM segments GROUP BY node ORDER BY 1"""
    assert coordinator.run.query(query) == [(0,), (HOUR,), (HOUR,)]


def test_the_bound_holds_under_one_sided_delay_and_jitter(lab, act, wrong_clock):
    coordinator = lab.coordinator()
    with Relay(coordinator.address, up=delay(0.04, 0.08), down=delay(0, 0.01)) as relay:
        flags = ["--coordinator", relay.address]
        coordinator.agent("far", act("idle").pid, flags=flags, env=wrong_clock(100))
        coordinator.wait_for_ticks("far", 500)
        assert "node far may be placed up to" in coordinator.stop().stderr
    worst = max(errors(coordinator.run, "far", lambda time: (time - HOUR) / 1.0001))
    assert 0.01 < worst < bound(coordinator.run, "far") < 0.1


@pytest.mark.full
def test_a_rebooted_node_is_the_same_node_on_the_same_timeline(lab, act, address):
    coordinator = lab.coordinator(listen=address)
    host, job = Host(lab, "rebooting"), act("idle")
    agent = coordinator.agent(None, job.pid, prefix=host.prefix + shifted(2 * HOUR))
    coordinator.wait_for_ticks("rebooting", 1)
    host.unplug()  # so that nobody hears it go
    lab.kill(agent)
    lab.kill(job)

    (lab.folder / "boot_id").write_text("00000000-0000-4000-8000-000000000002\n")
    script = 'mount --bind boot_id /proc/sys/kernel/random/boot_id && exec "$@"'
    new_boot = ["unshare", "--mount", "sh", "-c", script, "-"]
    coordinator.agent(None, act("idle").pid, prefix=Host(lab, "rebooting").prefix + new_boot)
    wait_for(lambda: len(coordinator.nodes()["rebooting"]["covered"]) == 2, "its samples")
    coordinator.stop()
    assert len(coordinator.run.summary["nodes"]) == 1
    worst = max(
        errors(coordinator.run, "rebooting", lambda time: time - 2 * HOUR, lambda time: time)
    )
    assert worst < bound(coordinator.run, "rebooting")
