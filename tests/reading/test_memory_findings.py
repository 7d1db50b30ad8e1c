"""Recordings of jobs that keep memory, with the censuses that the agent took unasked."""

import json

import pytest

from support.runs import profctl
from support.tools import line_of


def first(run):
    return run.report()["findings"][0]


@pytest.mark.parametrize(
    "act, holder, mark",
    [
        ("then spin", "__main__.KEPT", "then_spin"),
        ("outlived", "__main__.KEPT", "then_spin"),
        ("beside a decoy", "__main__.beside_a_decoy.<locals>.tables", "beside_a_decoy"),
    ],
)
def test_a_leak_has_its_holder_and_its_line(recorded, act, holder, mark):
    finding = first(recorded(f"keeps {act}"))
    assert (finding["kind"], finding["line"]) == ("memory", line_of("keepers.py", mark))
    assert finding["evidence"]["holder"] == holder and holder in finding["message"]
    assert finding["evidence"]["type"] == "bytes" and finding["evidence"]["seconds_to_limit"] > 0


def test_growth_is_not_put_on_the_line_that_merely_runs_next(recorded):
    rows = recorded("keeps then spin").report("--metric", "memory", "--by", "line")["rows"]
    assert rows[0]["line"] == line_of("keepers.py", "then_spin")
    elsewhere = sum(row["self_growth_bytes"] for row in rows if row["name"] != "then_spin")
    assert elsewhere < 0.05 * sum(row["self_growth_bytes"] for row in rows)


def test_a_leak_in_threads_too_brief_to_sample_blames_no_line(recorded):
    finding = first(recorded("keeps in brief threads"))
    assert finding["evidence"]["holder"] == "__main__.KEPT"
    assert finding.get("function") != "spin"


def test_a_leak_in_c_is_said_to_be_no_object_s(recorded):
    finding = first(recorded("keeps in c"))
    assert "C code" in finding["message"] and "holder" not in finding["evidence"]


@pytest.mark.parametrize("act", ["filled cache", "loaded once"])
def test_memory_that_levels_off_is_no_leak(recorded, act):
    run = recorded(f"keeps {act}")
    assert not [f for f in run.report()["findings"] if f["severity"] == "problem"]
    (process,) = json.loads(profctl("heap", run.folder, "--json").stdout)["processes"]
    assert process["holders"][0]["path"].endswith(("tile.<lru_cache>", "<locals>.shards"))


def test_a_kill_by_dask_s_nanny_comes_first(recorded):
    finding = first(recorded("keeps dask explode"))
    assert (finding["kind"], finding["line"]) == ("death", line_of("keepers.py", "explode"))
    assert finding["key"].startswith("explode-")
    evidence = finding["evidence"]
    assert (evidence["killer"], evidence["limit_bytes"]) == ("Dask's nanny", 400 << 20)


def test_spilling_is_neither_a_leak_nor_serialization(recorded):
    findings = recorded("keeps dask spill").report()["findings"]
    assert findings[0]["kind"] == "spill" and "memory_limit of 400 MiB" in findings[0]["message"]
    assert not {"memory", "serialization"} & {finding["kind"] for finding in findings}
