"""Reports and exports, of the recording that format 1's first release made and of fresh ones."""

import json
import os
import random
import shutil
import sqlite3
import sys
from collections import Counter

import jsonschema
import pytest

from support.needs import need
from support.runs import Run, generate, profctl
from support.tools import BIN, FIXTURES, SPEEDSCOPE


@pytest.fixture
def run(tmp_path):
    shutil.copytree(FIXTURES / "format-1", tmp_path / "run")
    return Run(tmp_path / "run")


def change(run, statement):
    with sqlite3.connect(run.folder / "recording.sqlite") as database:
        database.execute(statement)
    database.close()


def slices(trace):
    """Each as its thread, the names from the root, and its seconds; checks that they nest."""
    names, opened, last = {}, {}, Counter()
    for event in trace["traceEvents"]:
        if event.get("name") == "thread_name":
            names[event["tid"]] = event["args"]["name"]
    for event in (e for e in trace["traceEvents"] if e["ph"] in "BE"):
        stack = opened.setdefault(event["tid"], [])
        assert event["ts"] >= last[event["tid"]]
        last[event["tid"]] = event["ts"]
        if event["ph"] == "B":
            stack.append(event)
        else:
            yield (
                names[event["tid"]],
                [e["name"] for e in stack],
                (event["ts"] - stack.pop()["ts"]) / 1e6,
            )
    assert not any(opened.values())
    assert not {event["pid"] for event in trace["traceEvents"]} & set(opened)


def test_a_recording_of_format_1_opens_whole(run):
    expected = (run.folder / "expected.txt").read_text()
    os.chmod(run.folder / "recording.sqlite", 0o400)
    assert sorted(run.export("raw", "--group", "node,process,thread,task").split("\n")) == sorted(
        expected.split("\n")
    )
    assert {file.name for file in run.folder.iterdir()} == {"recording.sqlite", "expected.txt"}
    assert {event["name"] for event in run.events("span", "--label", "team=data")} == {"fill"}
    assert run.rows("--metric", "memory")["fill"]["total_growth_bytes"] >> 20 in range(60, 70)
    assert [finding["kind"] for finding in run.report("--quick")["findings"]] == ["death"]


def test_totals_and_batches_agree(run):
    from_totals = run.stacks("--group", "thread"), run.report("--by", "thread")
    change(run, "DELETE FROM totals")
    assert sorted(run.stacks("--group", "thread")) == sorted(from_totals[0])
    assert run.report("--by", "thread") == from_totals[1]


def test_selectors_divide_the_samples(run):
    def seconds(*selectors):
        return run.report("--state", "all", *selectors)["seconds"]

    whole = seconds()
    assert seconds("--node", "alpha") + seconds("--node", "b*") == pytest.approx(whole)
    assert seconds("--to", "1.5") + seconds("--from", "1500ms") == pytest.approx(whole, rel=1e-3)
    assert sum(seconds("--state", s) for s in ["running", "GIL-wait", "blocked"]) == pytest.approx(
        whole
    )
    pids = [row["pid"] for row in run.report("--by", "process")["rows"]]
    assert sum(seconds("--pid", pid) for pid in pids) == pytest.approx(whole)
    assert (
        0
        < seconds("--task", "heavy")
        == run.rows("--by", "task", "--state", "all")["heavy"]["self_seconds"]
    )
    assert "no node 'gamma'" in profctl("report", run.folder, "--node", "gamma", status=1).stderr


def test_the_plain_tables_agree_with_the_report(run):
    database = sqlite3.connect(run.folder / "recording.sqlite")
    query = "SELECT wall_ns / 1e9, cpu_ns / 1e9 FROM threads WHERE name = 'native'"
    row = run.threads()["native"]
    assert database.execute(query).fetchall() == [
        pytest.approx((sum(row["state_seconds"].values()), row["cpu_seconds"]))
    ]
    assert {name for (name,) in database.execute("SELECT name FROM tasks")} >= {"light", "heavy"}


def test_the_report_leads_with_the_top_function(run):
    lines = profctl("report", run.folder, "--top", 1).stdout.split("\n")
    top = next(number for number, line in enumerate(lines) if line.endswith("FUNCTION"))
    assert "spin (" in lines[top + 1] and "more" in lines[top + 2]


@pytest.mark.parametrize("options", [[], ["--resolution", "50ms"]])
def test_the_timeline_nests_and_holds_all_the_time(run, options):
    found = list(slices(json.loads(run.export("chrome", *options))))
    spinning = sum(seconds for _, names, seconds in found if names[-1] == "spin")
    assert spinning == pytest.approx(run.samples("spin") / 100, rel=0.05 if options else 0.002)
    assert any(thread == "io" and names[-1] == "[io]" for thread, names, _ in found)


def test_speedscope_fits_its_schema_and_holds_all_the_time(recorded):
    schema = SPEEDSCOPE / "file-format-schema.json"
    need(schema.exists(), "speedscope's schema, which tests/run.sh installs with npm")
    run = recorded("restless")
    document = json.loads(run.export("speedscope"))
    jsonschema.validate(document, json.loads(schema.read_text()))
    (profile,) = document["profiles"]
    assert len(profile["samples"]) == len(profile["weights"]) > 300
    frames, found = document["shared"]["frames"], Counter()
    for stack, weight in zip(profile["samples"], profile["weights"]):
        found[tuple(frames[i]["name"] for i in stack)] += round(weight * 1000)
    expected = Counter()
    for stack, count in run.stacks():
        expected[tuple(frame.name for frame in stack)] += count
    assert found == expected


def test_any_name_stays_text_in_json(lab):
    run = lab.watch(lab.target(sys.executable, "zoo.py", 5), 0.5)
    name = 'ü "线程"\t🐍'
    assert name in {thread for thread, _, _ in slices(json.loads(run.export("chrome")))}
    assert any(p["name"].endswith(name) for p in json.loads(run.export("speedscope"))["profiles"])
    assert "\t" not in profctl("report", run.folder, "--by", "thread").stdout


def test_an_export_that_cannot_be_written_says_so(run):
    result = profctl("export", run.folder, "--format", "chrome", "-o", "/dev/full", status=1)
    assert "No space left" in result.stderr


@pytest.mark.parametrize(
    ("statement", "status", "words"),
    [
        ("PRAGMA user_version = 99", 1, "has format 99"),
        ("PRAGMA application_id = 1", 1, "not a profcoord recording"),
        ("DELETE FROM run", 1, "cut short or damaged"),
        ("UPDATE totals SET data = x'00' WHERE segment = 1", 3, "1 damaged segment"),
    ],
)
def test_a_recording_that_is_not_right_is_named(run, statement, status, words):
    change(run, statement)
    assert words in profctl("report", run.folder, status=status).stderr


def test_no_damage_to_the_file_crashes_a_reader(run, rounds):
    file, chance = run.folder / "recording.sqlite", random.Random(1)
    whole, statuses = file.read_bytes(), Counter()
    used = [at for at, byte in enumerate(whole) if byte]
    for _ in range(rounds(30, 100)):
        damaged = bytearray(whole)
        for at in chance.sample(used, 4):
            damaged[at] = chance.randrange(256)
        file.write_bytes(
            damaged[: chance.choice([len(whole)] * 5 + [chance.randrange(len(whole))])]
        )
        for command in [["report", "--by", "thread"], ["export", "--format", "chrome"]]:
            result = profctl(*command, run.folder, status=(0, 1, 3))
            statuses[result.returncode] += 1
    assert set(statuses) == {0, 1, 3}


@pytest.mark.parametrize("contents", [b"", b"some text\n" * 1000, os.urandom(50_000)], ids=len)
def test_a_foreign_file_is_named_and_left_alone(lab, run, contents):
    (run.folder / "recording.sqlite").write_bytes(contents)
    assert "not a profcoord recording" in profctl("report", run.folder, status=1).stderr
    if contents:
        writer = lab.start(BIN / "profcoord", "--out", run.folder, "--listen", "127.0.0.1:0")
        assert writer.wait(10) == 1 and "not a profcoord recording" in writer.log()
    assert (run.folder / "recording.sqlite").read_bytes() == contents


def test_of_a_truncated_recording_all_that_is_whole_is_read(lab):
    run = generate(lab.folder / "run", nodes=1, seconds=30, rate=100)
    file, counts = run.folder / "recording.sqlite", []
    whole, total = file.read_bytes(), sum(count for _, count in run.stacks())
    for size in range(1000, len(whole), len(whole) // 30):
        file.write_bytes(whole[:size])
        result = profctl("export", run.folder, "--format", "raw", status=(1, 3))
        assert "cut short" in result.stderr
        counts.append(sum(int(line.split()[-1]) for line in result.stdout.splitlines()))
    assert counts == sorted(counts) and len(set(counts)) > 3 and counts[-1] > 0.6 * total


@pytest.mark.full
def test_a_run_longer_than_a_segment_loses_nothing_at_the_seam(lab, act):
    run = lab.watch(act("states"), 63, "--rate", 20)
    database = sqlite3.connect(run.folder / "recording.sqlite")
    assert database.execute("SELECT count(*) FROM totals").fetchone() == (2,)
    assert run.threads()["io"]["state_seconds"]["io"] > 62
    ((_, end),) = run.summary["nodes"][0]["covered"]
    after_seam = run.samples("thread:io", "--group", "thread", "--from", 61)
    assert after_seam == pytest.approx(20 * (end - 61), abs=3) and after_seam > 35
    found = slices(json.loads(run.export("chrome")))
    assert [thread for thread, names, _ in found if names[-1] == "[io]"] == ["io"]
