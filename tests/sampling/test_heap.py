"""`profctl heap` on processes whose objects are known."""

import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.processes import memory_mib
from support.runs import profctl
from support.tools import BIN, wait_for

MIB = 1 << 20
every_layout = pytest.mark.every_layout


class Heap(dict):
    def __init__(self, process):
        super().__init__(process)
        self.types = {row["name"]: row for row in process["types"]}
        self.holders = {row["path"]: row for row in process["holders"]}

    def mib(self, path):
        return self.holders[path]["bytes"] / MIB

    def share(self, item):
        return self["account"][item] / MIB


def count(target, *flags):
    (process,) = json.loads(profctl("heap", "--pid", target.pid, "--json", *flags).stdout)[
        "processes"
    ]
    return Heap(process)


def about(mib):
    """An allocator rounds a block of 1,033 bytes up to 1,280 at most."""
    return pytest.approx(mib * 1.15, rel=0.14)


@every_layout
def test_objects_are_counted_by_type_and_the_account_adds_up(lab, python):
    target = lab.target(python, "heaps.py", "kinds")
    for heap in count(target, "--no-holders"), count(target):
        assert heap.types["__main__.Row"]["count"] == 100000
        assert heap.types["__main__.Classy"]["count"] == 30000
        assert heap.types["float"]["count"] == pytest.approx(500000, abs=500)
        assert heap.types["str"]["count"] == pytest.approx(110000, abs=10000)
        assert heap.types["bytes"]["bytes"] == pytest.approx(30.5 * MIB, abs=MIB)
        assert sum(heap["account"].values()) == heap["resident_bytes"]
        assert heap["resident_bytes"] / MIB == pytest.approx(memory_mib(target.pid), abs=1)
        assert heap.share("unexplained") < 4 and not heap["estimated"]
    assert heap.holders["__main__.CACHE.rows"]["items"]["count"] == 100000
    assert heap.mib("__main__.LARGE") == pytest.approx(30, abs=0.2)


@every_layout
def test_holders_have_the_names_that_a_user_knows_and_no_key_or_value(lab, python):
    heap = count(lab.target(python, "heaps.py", "places"))
    assert {path: heap.mib(path) for path in list(heap.holders)[:8]} == {
        "__main__.Shelf.everything": about(24),
        "__main__.BY_CUSTOMER": about(22),
        "__main__.QUEUE": about(20),
        "__main__.SLOTTED.payload": about(18),
        "__main__.serve.<locals>.batch": about(16),
        "__main__.produce.<locals>.pending": about(14),
        "__main__.COUNTER.<closure>.seen": about(12),
        "__main__.remember.<lru_cache>": about(9.5),
    }
    assert not re.search("hunter2|swordfish", json.dumps(heap))


def test_large_objects_beside_a_threads_stack_are_found(lab):
    heap = count(lab.target(sys.executable, "heaps.py", "beside_a_stack"))
    assert heap.mib("__main__.LARGE") == pytest.approx(30, abs=0.2)


def test_lost_references_are_told_from_cycles(lab, python):
    heap = count(lab.target(python, "heaps.py", "unreached"))
    lost, cycles = heap["holders"][:2]
    assert (lost["reach"], cycles["reach"]) == ("lost", "cycles")
    assert lost["items"]["bytes"] > lost["bytes"] / 2
    assert (lost["bytes"] / MIB, cycles["bytes"] / MIB) == (about(21), about(11))


@pytest.mark.full
def test_a_job_that_allocates_flat_out(lab, python):
    target = lab.target(python, "heaps.py", "churn", 300000)
    moving = count(target)
    target.send_signal(signal.SIGSTOP)
    still = count(target)
    assert moving.types["__main__.Row"]["count"] == pytest.approx(300000, rel=0.01)
    path = "__main__.CACHE.rows"
    assert moving.mib(path) == pytest.approx(still.mib(path), rel=0.1)
    assert not [row for row in moving["holders"] if row["reach"] == "lost" and row["bytes"] > MIB]


@pytest.mark.parametrize("allocator", ["malloc", "debug"])
def test_other_allocators_of_python(lab, python, version, allocator):
    is_plain_malloc = allocator == "malloc" and version.endswith("t")
    env = {"PYTHONMALLOC": "mimalloc" if is_plain_malloc else allocator}  # which it must have
    heap = count(lab.target(python, "heaps.py", "rows", 100000, env=env))
    assert heap.types["__main__.Row"]["count"] == pytest.approx(100000, abs=10)
    assert heap["holders"][0]["path"] == "__main__.CACHE.rows"
    assert heap.types["type"]["count"] > 30  # which are too large for pymalloc


def test_buffers_count_once_however_many_views_they_have(lab):
    heap = count(lab.target(sys.executable, "heaps.py", "arrays"))
    assert heap.types["numpy.ndarray"]["bytes"] / MIB == pytest.approx(70, abs=4)
    assert heap.share("buffers") == pytest.approx(93, abs=5)
    assert heap.mib("__main__.ARRAY") == pytest.approx(40, abs=0.5)
    assert heap.mib("__main__.FRAME") == pytest.approx(30, abs=0.5)
    assert heap["holders"][2]["path"] in ["__main__.TABLE", "__main__.SLICES"]
    assert heap["holders"][2]["bytes"] / MIB == pytest.approx(20, abs=0.5)
    assert heap["holders"][3]["bytes"] < 5 * MIB


@pytest.mark.parametrize("act, item, mib", [("freed", "free", 100), ("native", "native", 60)])
def test_memory_that_no_object_has(lab, act, item, mib):
    assert count(lab.target(sys.executable, "heaps.py", act)).share(item) == pytest.approx(
        mib, abs=4
    )


def test_files_and_shared_memory_are_apart_and_no_page_is_brought_in(lab):
    (lab.folder / "data").write_bytes(bytes(30 * MIB))
    target = lab.target(sys.executable, "heaps.py", "mapped", lab.folder / "data")

    def observe():
        status = Path(f"/proc/{target.pid}/status").read_text()
        return re.findall(r"(?:VmPTE|RssAnon|RssShmem|voluntary_ctxt_switches):.*", status)

    wait_for(lambda: "pipe" in Path(f"/proc/{target.pid}/wchan").read_text(), "it to wait")
    before = observe()
    heap = count(target)
    assert observe() == before
    assert heap.share("shared") == pytest.approx(40, abs=0.5)
    assert 30 < heap.share("files") < 45


def test_past_the_cap_holders_are_estimated_and_it_says_so(lab):
    target = lab.target(sys.executable, "heaps.py", "rows", 500000)
    exact, estimate = count(target), count(target, "--max-memory", 48)
    assert estimate["estimated"] and not exact["estimated"]
    assert estimate.types["__main__.Row"]["count"] == 500000
    path = "__main__.CACHE.rows"
    assert estimate.mib(path) == pytest.approx(exact.mib(path), rel=0.1)
    assert "estimated" in profctl("heap", "--pid", target.pid, "--max-memory", 48).stdout


def test_the_change_between_two_censuses(lab):
    heap = count(lab.target(sys.executable, "heaps.py", "grow"), "--interval", "1s")
    rows = heap.types["__main__.Row"]
    assert 0 < rows["count_change"] <= rows["count"]
    grown = heap.holders["__main__.CACHE.rows"]["bytes_change"]
    assert grown == pytest.approx(200 * rows["count_change"], rel=0.3)


def test_a_cluster_answers_and_its_recording_keeps_the_answer(lab):
    coordinator = lab.coordinator("--nodes", 1)
    targets = {
        name: lab.target(sys.executable, "heaps.py", "rows", rows)
        for name, rows in [("a", 5000), ("b", 7000)]
    }
    for name, target in targets.items():
        coordinator.agent(name, target.pid)
        coordinator.wait_for_targets(name)

    def rows(result):
        processes = json.loads(result.stdout)["processes"]
        return {p["node"]: Heap(p).types["__main__.Row"]["count"] for p in processes}

    assert rows(coordinator.control("heap", "--json")) == {"a": 5000, "b": 7000}
    assert rows(coordinator.control("heap", "--json", "--node", "b")) == {"b": 7000}
    assert "__main__.CACHE.rows: 5000 __main__.Row" in coordinator.control("heap").stdout
    coordinator.stop()
    assert rows(profctl("heap", coordinator.run.folder, "--json")) == {"a": 5000}  # b stood by


def test_what_cannot_be_counted_is_explained(lab):
    assert (
        "no Python process"
        in profctl("heap", "--pid", lab.start("sleep", 100).pid, status=1).stderr
    )
    assert "not for a RUN" in profctl("heap", lab.folder, "--interval", 1, status=2).stderr


def test_damaged_heaps(lab, python, rounds):
    target = lab.target(python, "heaps.py", "assortment")
    command = [BIN.parent / "tests" / "fuzz_heap", str(target.pid), "1", rounds("25", "200")]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
