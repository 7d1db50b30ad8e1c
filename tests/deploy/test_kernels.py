"""On Debian's kernels in qemu: Yama's ptrace_scope=1, as on Ubuntu; cgroups; and an old one."""

import json

import pytest

from support.guest import boot
from support.needs import need
from support.tools import CACHE

MIB = 1 << 20


def old_kernel():
    found = CACHE.glob("kernel-5.10/boot/vmlinuz-*")
    return need(next(found, None), "Debian 11's kernel, which tests/run.sh --full fetches")


@pytest.mark.full
def test_an_ordinary_user_under_yama(tmp_path):
    parts = boot(tmp_path, "guest_yama.sh")
    for text in [parts["bootstrap"], parts["stranger"]]:
        assert "kernel.yama.ptrace_scope is 1" in text and "CAP_SYS_PTRACE" in text, text
    for text in [parts["child"], parts["orphan"]]:
        assert "spin (/acts.py)" in text and "cannot read" not in text, text
    assert all(f"{name} (" in parts["within"] for name in ["here", "forked", "spawned"]), parts


@pytest.mark.full
@pytest.mark.parametrize("cgroups", [1, 2])
def test_a_kill_for_want_of_memory_and_throttling_are_called_that(tmp_path, cgroups):
    kernel = old_kernel() if cgroups == 1 else None
    parts = boot(tmp_path, "guest_cgroup.sh", f"CGROUP={cgroups}", kernel)
    (death,) = json.loads(parts["summary"])["deaths"]
    assert (death["cause"], death["memory_limit_bytes"]) == ("out-of-memory", 128 * MIB)
    assert death["memory_bytes"] > 100 * MIB
    assert any(frame.startswith("leak (") for frame in death["threads"][0]["stack"])
    assert "killed for running out of memory" in parts["record"]
    counters = {(c["name"], c.get("pid")): c for c in json.loads(parts["report"])["counters"]}
    assert counters["cpu", death["pid"]]["limit"] == 0.5
    assert counters["throttled", death["pid"]]["peak"] > 0.3
    findings = {f["kind"]: f for f in json.loads(parts["report"])["findings"]}
    assert findings["death"]["function"] in ("take_bytes", "leak")  # the last sample may be asleep
    assert findings["memory"]["function"] in ("take_bytes", "leak")  # which makes it, or keeps it
    assert "its limit of 128 MiB" in findings["memory"]["message"]
    starved = {f["kind"]: f for f in json.loads(parts["throttled"])["findings"]}["cpu-starved"]
    assert "a quota of 0.5 cores throttles them" in starved["message"]
    contained = {c["name"]: c for c in json.loads(parts["contained"])["counters"] if "pid" in c}
    assert contained["cpu"]["limit"] == 0.5


@pytest.mark.full
def test_an_old_kernel_without_psi_or_cgroups_loses_only_pressure(tmp_path):
    parts = boot(tmp_path, "guest_old.sh", "psi=0", old_kernel())
    report = json.loads(parts["report"])
    (notice,) = [f["message"] for f in report["findings"] if "goes without" in f["message"]]
    assert notice.endswith("runs Linux 5.10.0, and so goes without pressure counters (no PSI)")
    counters = {counter["name"] for counter in report["counters"]}
    assert {"cpu", "memory"} <= counters and not any("pressure" in name for name in counters)
    assert any(row.get("native") for row in report["rows"]), report["rows"]
    assert "clearing (/acts.py:" in parts["stacks"]
    (heap,) = json.loads(parts["heap"])["processes"]
    assert {row["name"]: row["count"] for row in heap["types"]}["function"] > 100
