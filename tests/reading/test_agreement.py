"""Every reader gives one answer to one question."""

import gzip
import json
import re
import statistics
import subprocess
from collections import Counter, defaultdict
from xml.etree import ElementTree

import pytest

from support.runs import generate, profctl
from support.tools import BIN

approx = pytest.approx
RUNS = ["slow task", "ray, uneven", "dask, crumbs", pytest.param("windows", marks=pytest.mark.full)]
RATES = {"windows": 5}


@pytest.fixture(scope="module", params=RUNS)
def run(request, recorded, tmp_path_factory):
    """The last is long enough for the report to read rollups of rollups."""
    if request.param in RATES:
        run = generate(tmp_path_factory.mktemp("long") / "run", 1, 620, RATES[request.param])
    else:
        run = recorded(request.param)
    run.rate = RATES.get(request.param, 100)
    return run


@pytest.fixture(params=[pytest.param("whole", marks=pytest.mark.full), "range"])
def selectors(request, run):
    ((seconds,),) = run.query("SELECT length_ns / 1e9 FROM run")
    return [] if request.param == "whole" else ["--from", seconds * 0.37, "--to", seconds * 0.83]


def rows(run, of, selectors):
    text = profctl("rows", run.folder, "--of", of, *selectors).stdout
    return [json.loads(line) for line in text.splitlines()]


def test_every_reader_has_the_same_total(run, selectors):
    seconds = run.report("--quick", "--state", "all", *selectors)["seconds"]
    assert seconds > 1
    assert sum(row["seconds"] for row in rows(run, "samples", selectors)) == approx(seconds, 1e-4)
    for by in ["line", "process", "thread", "package"]:
        found = run.report("--quick", "--state", "all", "--by", by, *selectors)["rows"]
        assert sum(row["self_seconds"] for row in found) == approx(seconds, 1e-4), by

    profiles = json.loads(run.export("speedscope", "--full", *selectors))["profiles"]
    assert sum(sum(profile["weights"]) for profile in profiles) == approx(seconds, 1e-4)

    depths, microseconds = Counter(), 0
    for event in json.loads(run.export("chrome", "--full", *selectors))["traceEvents"]:
        if event["ph"] in "BE":
            sign = 1 if event["ph"] == "E" else -1
            depths[event["tid"]] -= sign
            microseconds += sign * event["ts"] * (depths[event["tid"]] == (sign < 0))
    assert microseconds / 1e6 == approx(seconds, 1e-4)

    # These two count whole samples.
    samples = sum(count for _, count in run.stacks(*selectors))
    assert samples == approx(seconds * run.rate, 0.01)
    title = ElementTree.fromstring(run.export("flamegraph", *selectors)).find(".//{*}title").text
    assert int(re.match(r"all: (\d+) samples", title)[1]) == approx(seconds * run.rate, abs=1)


def figures(durations):
    return {
        group: approx((len(each), statistics.median(each), max(each)), rel=0.004, abs=2e-6)
        for group, each in durations.items()
    }


def reported(run, selectors):
    found = run.report("--quick", "--by", "task", *selectors)["rows"]
    return {
        row["name"]: (row["count"], row["median_seconds"], row["max_seconds"])
        for row in found
        if row.get("count")
    }


def test_every_reader_has_the_same_tasks(run, selectors):
    from_csv, from_rows = defaultdict(list), defaultdict(list)
    for row in run.tasks(*selectors):
        from_csv[row["task_group"]].append(row["duration_seconds"])
    for row in rows(run, "tasks", selectors):
        from_rows[row["task_group"]].append(row["seconds"])
    expected = reported(run, selectors)
    assert expected and expected == figures(from_csv) and expected == figures(from_rows)


def table(numbers, width):
    return [numbers[i : i + width] for i in range(0, len(numbers), width)]


def test_the_page_s_data_has_the_report_s_figures(run):
    packed = subprocess.check_output([BIN.parent / "tests/print_dataset", run.folder, str(1 << 30)])
    data, expected = json.loads(gzip.decompress(packed)), reported(run, [])
    assert expected == {
        data["strings"][name]: approx((count, median / 1e6, longest / 1e6), abs=2e-6)
        for name, count, median, longest, *_ in table(data["groups"], 6)
    }
    groups, durations = table(data["tasks"], 2), defaultdict(list)
    for _, task, _, microseconds, *_ in table(data["runs"], 8):
        durations[data["strings"][groups[task][1]]].append(microseconds / 1e6)
    assert expected == figures(durations)

    numbers, units = iter(data["samples"]), 0
    for count in numbers:
        units += sum([next(numbers) for _ in range(5)][1] for _ in range(count))
    seconds = run.report("--quick", "--state", "all")["seconds"]
    assert units * data["unit"] == approx(seconds, 1e-3)


@pytest.mark.parametrize("label", ["role", "state", "own-line", "package"])
def test_a_label_ranks_groups_and_selects_alike(recorded, label):
    run = recorded("slow task")
    ranked = run.rows("--quick", "--state", "all", "--by", label)
    grouped = Counter()
    for line in run.export("raw", "--group", label).splitlines():
        stack, count = line.rsplit(" ", 1)
        grouped[stack.split(";")[0].removeprefix(f"{label}:")] += int(count) / 100
    assert len(ranked) > 1
    assert grouped == approx({name: row["self_seconds"] for name, row in ranked.items()}, abs=0.03)
    for name in list(ranked)[:3]:
        where = f" {label.upper()} = {re.sub(r'[][*?]', '?', name)} "
        selected = run.report("--quick", "--state", "all", "--where", where)
        assert selected["seconds"] == approx(ranked[name]["self_seconds"])


def test_a_condition_holds_for_both_sides_of_a_diff(recorded):
    run, where = recorded("slow task"), ["--state", "all", "--where", "own-line=crunch*"]
    found = json.loads(profctl("diff", run.folder, "--at", 2, "--json", *where).stdout)
    assert [row["name"] for row in found["functions"]] == ["crunch"]
    assert "role state" in profctl("report", run.folder, "--where", "colour=red", status=2).stderr
