"""No target's memory may crash the agent, hang it, or keep it from the other targets."""

import subprocess
import sys

import pytest

from support.tools import BIN


def test_damaged_snapshots(lab, python):
    target = lab.target(python, "zoo.py", 250)
    command = [BIN.parent / "tests" / "fuzz_memory", str(target.pid), "1", "1000"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.alone
def test_a_target_that_is_dear_to_read_does_not_starve_another(lab, act):
    coordinator = lab.coordinator("--rate", 100)
    plain, abyss = act("busy"), act("abyss", python=sys.executable)
    coordinator.agent("node", plain.pid, abyss.pid)
    coordinator.wait_for_ticks("node", 300)
    coordinator.stop()
    (node,) = coordinator.run.summary["nodes"]
    # The dear one costs up to two fifths of the ticks; without its rests, over three quarters.
    assert node["stack_reads"] > 0.45 * node["ticks"]
    assert coordinator.run.samples("spin", "--pid", plain.pid) > 0.95 * node["ticks"]
    assert coordinator.run.samples("plunge", "--pid", abyss.pid) > 0
