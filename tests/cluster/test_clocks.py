"""Nodes with wrong clocks, on one timeline."""

import pytest

from support.clocks import HOUR, bound, errors, record_three_wrong_nodes, shifted, wrong_clock
from support.network import Host, Relay, delay
from support.tools import wait_for


def test_clocks_that_are_apart_drift_and_step_line_up(lab, act, address):
    run, worst = record_three_wrong_nodes(lab, act, address, seconds=6)
    assert all(error < bound(run, name) for name, error in worst.items()), worst
    query = """SELECT round((max(real_offset_ns) - min(real_offset_ns)) / 1e9)
        FROM segments GROUP BY node ORDER BY 1"""
    assert run.query(query) == [(0,), (HOUR,), (HOUR,)]


def test_the_bound_holds_under_one_sided_delay_and_jitter(lab, act):
    coordinator = lab.coordinator()
    with Relay(coordinator.address, up=delay(0.04, 0.08), down=delay(0, 0.01)) as relay:
        flags = ["--coordinator", relay.address]
        coordinator.agent("far", act("idle").pid, flags=flags, env=wrong_clock(lab, 100))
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
