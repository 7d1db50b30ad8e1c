"""Resident memory, and the stacks that made it grow."""

import json

import pytest

from support.tools import line_of

MIB = 1 << 20


def test_growth_goes_to_its_line_and_shared_memory_stays_apart(lab, python, version):
    run = lab.profile(lab.target(python, "hungry.py", "both_kinds"))
    (process,) = run.report("--by", "process", "--metric", "memory")["rows"]
    assert 120 * MIB < process["peak_private_bytes"] < 150 * MIB
    assert 60 * MIB < process["peak_shared_bytes"] < 90 * MIB

    # While the thread has no CPU at the ticks, growth goes to a function around it, with no line.
    rows = run.report("--by", "line", "--metric", "memory")["rows"]
    top, *others = [row for row in rows if row.get("line")]
    assert (top["name"], top["line"]) == ("take_slowly", line_of("hungry.py", "take_slowly"))
    assert top["self_growth_bytes"] > sum(row["self_growth_bytes"] for row in others)
    by_thread = ["--metric", "memory", "--group", "thread"]
    assert run.samples("thread:MainThread", *by_thread) == pytest.approx(120 * MIB, rel=0.05)
    assert run.samples("thread:bystander", *by_thread) < MIB
    profiles = json.loads(run.export("speedscope", "--metric", "memory"))["profiles"]
    assert {profile["unit"] for profile in profiles} == {"bytes"}

    curve = [mib for _, mib in run.counter("private memory (MiB)")]
    after_peak = curve[curve.index(max(curve)) :]
    assert curve[0] < 30 and max(curve) > 120
    assert any(0 < mib < 30 for mib in after_peak) or version.endswith("t")  # mimalloc keeps it
