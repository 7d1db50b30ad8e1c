"""No target's memory may crash the agent, hang it, or keep it from the other targets."""

import subprocess

from support.tools import BIN, wait_for


def test_damaged_snapshots(lab, python, rounds):
    target = lab.target(python, "zoo.py", 250)
    command = [BIN.parent / "tests" / "fuzz_memory", str(target.pid), "1", rounds("300", "1000")]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_stack_of_500_000_frames_is_read_beside_another_target(lab, act):
    """tests/sim/test_sampler.c has how many ticks it may take from that."""
    coordinator, plain, abyss = lab.coordinator(), act("busy"), act("abyss")
    coordinator.agent("node", plain.pid, abyss.pid)
    wait_for(lambda: coordinator.run.samples("plunge", "--pid", abyss.pid), "the deep stack")
    coordinator.stop()
    assert coordinator.run.samples("spin", "--pid", plain.pid) > 0
