"""Recordings of every format: whole, converted, unfinished and damaged."""

import os
import random
import shutil
import sys
from collections import Counter

import pytest

from support.runs import Run, generate, profctl
from support.tools import BIN, FIXTURES

FORMATS = ["format-1", "format-1-unfinished", "format-2"]
GROUPS = ["--group", "node,process,thread,task"]


def copy(name, folder):
    return Run(shutil.copytree(FIXTURES / name, folder / name))


@pytest.fixture(params=["format-1", "format-2"])
def run(request, tmp_path):
    return copy(request.param, tmp_path)


def stacks(run, *selectors):
    return sorted(run.export("raw", *GROUPS, *selectors).splitlines())


def files(folder):
    """Without the index that every reader of a write-ahead log keeps."""
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.name[-4:] != "-shm"}


def expected(name):
    return sorted((FIXTURES / name / "expected.txt").read_text().splitlines())


@pytest.mark.parametrize("name", FORMATS)
def test_a_recording_opens_whole_and_is_left_as_it_was(name, tmp_path):
    run = copy(name, tmp_path)
    os.chmod(run.folder / "recording.sqlite", 0o400)
    assert stacks(run) == expected(name)
    assert run.report()["seconds"] and run.export("chrome")
    assert files(run.folder) == files(FIXTURES / name)


def test_a_recording_keeps_what_is_not_a_sample(run):
    assert {event["name"] for event in run.events("span", "--label", "team=data")} == {"fill"}
    assert run.rows("--metric", "memory")["fill"]["total_growth_bytes"] >> 20 in range(60, 70)
    assert [finding["kind"] for finding in run.report("--quick")["findings"]][0] == "death"


def test_the_plain_tables_agree_with_the_report(run):
    row = run.threads()["native"]
    assert run.query("SELECT wall_ns / 1e9, cpu_ns / 1e9 FROM threads WHERE name = 'native'") == [
        pytest.approx((sum(row["state_seconds"].values()), row["cpu_seconds"]))
    ]
    assert run.query("SELECT sum(wall_ns) / 1e9 FROM tasks WHERE name = 'heavy'") == [
        (pytest.approx(run.rows("--by", "key", "--state", "all")["heavy"]["self_seconds"]),)
    ]


@pytest.mark.parametrize("name", FORMATS)
def test_merge_converts_a_recording(name, tmp_path):
    old, new = copy(name, tmp_path), Run(tmp_path / "new")
    profctl("merge", old.folder, "--out", new.folder, status=(0, 3))
    assert new.query("PRAGMA user_version") == [(2,)] and not new.query("SELECT * FROM batches")
    assert stacks(new) == expected(name) and new.tasks() == old.tasks()
    for options in [["--by", "thread"], ["--by", "task"], ["--from", 0.7, "--to", 1.9]]:
        assert new.report(*options)["rows"] == old.report(*options)["rows"]
    if "unfinished" not in name:
        for table in ["threads", "tasks", "deaths", "labels"]:
            assert sorted(new.query(f"SELECT * FROM {table}"), key=str) == sorted(
                old.query(f"SELECT * FROM {table}"), key=str
            )


def test_an_unfinished_run_of_format_1_can_be_resumed(lab, act):
    run = copy("format-1-unfinished", lab.folder)
    coordinator = lab.coordinator(out=run.folder.name)
    coordinator.agent("later", act("idle").pid)
    coordinator.wait_for_ticks("later", 1)
    coordinator.stop(status=3)  # its first node never came back
    assert run.query("PRAGMA user_version") == [(2,)] and run.samples("idle", "--node", "later")
    assert stacks(run, "--node", "first") == expected("format-1-unfinished")


@pytest.mark.full
def test_merged_runs_answer_from_their_own_windows(tmp_path):
    parts = [generate(tmp_path / name, nodes=1, seconds=500, rate=2) for name in "ab"]
    for part, start in zip(parts, [1000, 1100.3]):
        part.query("UPDATE run SET started_real_ns = ?", round(start * 1e9))
    parts[1].query("UPDATE segments SET real_offset_ns = 1")  # or it is taken for a copy
    parts[1].query("UPDATE processes SET boot_id = 'other'")
    merged = Run(tmp_path / "merged")
    profctl("merge", *(part.folder for part in parts), "--out", merged.folder)

    def seconds(run, start, end):
        found = run.report("--quick", "--state", "all", "--from", start, "--to", end)["rows"]
        return +Counter({(row["name"], row["file"]): row["self_seconds"] for row in found})

    assert seconds(merged, 150.1, 570.9) == pytest.approx(
        seconds(parts[0], 150.1, 570.9) + seconds(parts[1], 49.8, 470.6), abs=1e-5
    )


@pytest.mark.parametrize(
    ("name", "statement", "status", "words"),
    [
        ("format-2", "PRAGMA user_version = 99", 1, "has format 99"),
        ("format-2", "PRAGMA application_id = 1", 1, "not a profcoord recording"),
        ("format-2", "DELETE FROM run", 1, "cut short or damaged"),
        ("format-2", "UPDATE blocks SET row_count = row_count + 1", 3, "damaged part"),
        ("format-1", "UPDATE batches SET data = x'00' WHERE segment = 1", 3, "1 damaged part"),
    ],
)
def test_a_recording_that_is_not_right_is_named(tmp_path, name, statement, status, words):
    run = copy(name, tmp_path)
    run.query(statement)
    assert words in profctl("report", run.folder, status=status).stderr


def record_unfinished(lab):
    coordinator = lab.coordinator()
    coordinator.agent("node", lab.target(sys.executable, "acts.py", "idle").pid)
    coordinator.wait_for_ticks("node", 1)
    lab.kill(coordinator.process)
    return coordinator.run


@pytest.mark.parametrize(
    ("name", "table", "where", "format_name"),
    [
        pytest.param("unfinished", "batches", "1", "chrome", marks=pytest.mark.full),
        ("format-2", "blocks", "kind = 0 AND step_ns < 0", "speedscope"),  # samples
        (
            "format-2",
            "blocks",
            "kind = 0 AND step_ns = 0 AND agent = 0",
            "raw",
        ),  # the root's sums
        ("format-2", "blocks", "kind = 31", "raw"),  # and its dictionary
    ],
)
def test_no_flipped_bit_changes_a_result_silently(lab, rounds, name, table, where, format_name):
    run = record_unfinished(lab) if name == "unfinished" else copy(name, lab.folder)
    latest = "window_id DESC, id" if table == "blocks" else "length(data) DESC"
    ((data,),) = run.query(f"SELECT data FROM {table} WHERE {where} ORDER BY {latest} LIMIT 1")
    whole, noticed = run.export(format_name), 0
    for bit in range(0, len(data) * 8, len(data) * 8 // rounds(10, 200) | 1):
        damaged = bytearray(data)
        damaged[bit // 8] ^= 1 << bit % 8
        run.query(f"UPDATE {table} SET data = ? WHERE data = ?", damaged, data)
        result = profctl("export", run.folder, "--format", format_name, status=(0, 3))
        assert result.returncode == 3 or result.stdout == whole
        noticed += result.returncode == 3
        run.query(f"UPDATE {table} SET data = ? WHERE data = ?", data, damaged)
    assert noticed > 7


@pytest.mark.full
def test_no_damage_to_the_file_crashes_a_reader(run, rounds):
    file, chance = run.folder / "recording.sqlite", random.Random(1)
    whole, statuses = file.read_bytes(), Counter()
    used = [at for at, byte in enumerate(whole) if byte]
    for _ in range(rounds(20, 150)):
        damaged = bytearray(whole)
        for at in chance.sample(used, 4):
            damaged[at] = chance.randrange(256)
        file.write_bytes(
            damaged[: chance.choice([len(whole)] * 5 + [chance.randrange(len(whole))])]
        )
        for command in [["report", "--by", "thread"], ["export", "--format", "chrome"]]:
            result = profctl(*command, run.folder, status=(0, 1, 3))
            statuses[result.returncode] += 1
    assert statuses[0] and statuses[3]


@pytest.mark.parametrize("contents", [b"", b"some text\n" * 1000, os.urandom(50_000)], ids=len)
def test_a_foreign_file_is_named_and_left_alone(lab, contents):
    (folder := lab.folder / "run").mkdir()
    (folder / "recording.sqlite").write_bytes(contents)
    assert "not a profcoord recording" in profctl("report", folder, status=1).stderr
    if contents:
        writer = lab.start(BIN / "profcoord", "--out", folder, "--listen", "127.0.0.1:0")
        assert writer.wait(10) == 1 and "not a profcoord recording" in writer.log()
    assert (folder / "recording.sqlite").read_bytes() == contents


@pytest.mark.full
def test_of_a_truncated_recording_every_whole_window_is_read(lab):
    run = generate(lab.folder / "run", nodes=1, seconds=400, rate=20)
    file, counts = run.folder / "recording.sqlite", []
    whole, total = file.read_bytes(), sum(count for _, count in run.stacks())
    for size in range(1000, len(whole), len(whole) // 20):
        file.write_bytes(whole[:size])
        # Only leaves have each task. The root's sums alone would give all or nothing.
        result = profctl("export", run.folder, "--format", "raw", "--group", "task", status=(1, 3))
        assert "cut short" in result.stderr
        counts.append(sum(int(line.split()[-1]) for line in result.stdout.splitlines()))
    assert counts == sorted(counts) and len(set(counts)) > 3 and counts[-1] > 0.6 * total
