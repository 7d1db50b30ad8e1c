"""Reports and exports, of the recording that format 1's first release made and of fresh ones."""

import json
import shutil
import sys
from collections import Counter

import jsonschema
import pytest

from support.needs import need
from support.runs import Run, profctl
from support.tools import FIXTURES, SPEEDSCOPE


@pytest.fixture
def run(tmp_path):
    shutil.copytree(FIXTURES / "format-1", tmp_path / "run")
    return Run(tmp_path / "run")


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


@pytest.mark.full
def test_a_run_longer_than_a_segment_loses_nothing_at_the_seam(lab, act):
    run = lab.watch(act("states"), 63, "--rate", 20)
    assert run.query("SELECT count(*) FROM segments WHERE samples") == [(2,)]
    assert run.threads()["io"]["state_seconds"]["io"] > 62
    ((_, end),) = run.summary["nodes"][0]["covered"]
    after_seam = run.samples("thread:io", "--group", "thread", "--from", 61)
    assert after_seam == pytest.approx(20 * (end - 61), abs=3) and after_seam > 35
    found = slices(json.loads(run.export("chrome")))
    assert [thread for thread, names, _ in found if names[-1] == "[io]"] == ["io"]


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("-2.2s", "-1200ms"),
        ("13:00", "13:00:01"),
        ("12:00:00Z", "07:00:01-05:00"),
        ("2026-12-29T13:00", " 2026-12-29 12:00:01 utc "),
        ("2026-12-29t14:00:00.0+0200", "2"),
    ],
)
def test_a_time_can_be_said_as_people_say_it(run, start, end):
    """The run starts a second before noon in UTC, and is read an hour east of that."""
    run.query("UPDATE run SET started_real_ns = 1798545599e9, length_ns = 3.2e9")
    zone = {"TZ": "CET-1"}
    text = profctl("report", run.folder, "--from", start, "--to", end, env=zone).stdout
    assert "from 1.0 s to 2.0 s (2026-12-29 13:00:00 to 13:00:01 CET)" in text


@pytest.mark.parametrize(
    ("time", "status", "words"),
    [
        ("25:00", 2, "such as"),
        ("2026-02-30", 2, "such as"),
        ("12:00 sharp", 2, "such as"),
        ("2030-01-01", 1, "which lasted from 2026-"),
    ],
)
def test_a_time_that_is_not_in_the_run_is_refused(run, time, status, words):
    assert words in profctl("report", run.folder, "--from", time, status=status).stderr


def test_spans_have_their_durations_and_their_samples(run):
    (event,) = run.events("span")
    rows = run.rows("--by", "span", "--state", "all")
    assert (rows["fill"]["count"], rows["fill"]["median_seconds"]) == pytest.approx(
        (1, event["dur"] / 1e6), abs=1e-5
    )
    assert rows["fill"]["self_seconds"] == pytest.approx(event["dur"] / 1e6, abs=1e-3)
    whole = run.report("--state", "all")["seconds"]
    assert sum(row["self_seconds"] for row in rows.values()) == pytest.approx(whole)
