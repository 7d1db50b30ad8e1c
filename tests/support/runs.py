"""Reading a run through profctl, as a user's script would."""

import contextlib
import csv
import io
import json
import os
import re
import sqlite3
import subprocess
from collections import Counter, namedtuple
from pathlib import Path

from support.tools import BIN, SANITIZER_VARIABLES

Frame = namedtuple("Frame", "name file line")
CHILD_CRASH = "ended unexpectedly"


def profctl(*arguments, status=0, prefix=(), env=None, **options):
    """`status` may be several."""
    command = [*prefix, BIN / "profctl", *map(str, arguments)]
    options["env"] = env and {**env, **{n: os.getenv(n, "") for n in SANITIZER_VARIABLES}}
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    expected = [status] if isinstance(status, int) else status
    assert result.returncode in expected, f"{command}: {result.returncode}\n{result.stderr}"
    assert CHILD_CRASH not in result.stderr, result.stderr
    return result


def parse_frame(text):
    match = re.fullmatch(r"(.*?) \((.*):(\d+)\)", text)
    native = re.fullmatch(r"(.*) \((/.*|\[\w+\])\)", text)
    if match:
        return Frame(match[1], match[2], int(match[3]))
    return Frame(native[1], native[2], None) if native else Frame(text, None, None)


class Run:
    def __init__(self, folder):
        self.folder = Path(folder)

    @property
    def summary(self):
        return json.loads((self.folder / "summary.json").read_text())

    def query(self, statement, *values):
        with contextlib.closing(
            sqlite3.connect(self.folder / "recording.sqlite")
        ) as database, database:
            return database.execute(statement, values).fetchall()

    def has_samples(self):
        """Of a run that may be just starting."""
        with contextlib.suppress(sqlite3.OperationalError):
            return (self.folder / "recording.sqlite").exists() and self.query(
                "SELECT 1 FROM agents WHERE samples"
            )

    def export(self, format_name, *options):
        return profctl("export", self.folder, "--format", format_name, *options).stdout

    def stacks(self, *options):
        """Pairs of frames, from the root, and samples."""
        lines = (line.rsplit(" ", 1) for line in self.export("raw", *options).split("\n") if line)
        return [([parse_frame(f) for f in stack.split(";")], int(count)) for stack, count in lines]

    def samples(self, name, *options):
        """How many have a frame, or group, of this name."""
        return sum(n for frames, n in self.stacks(*options) if any(f.name == name for f in frames))

    def report(self, *options):
        return json.loads(profctl("report", self.folder, "--json", *options).stdout)

    def rows(self, *options):
        return {row["name"]: row for row in self.report(*options)["rows"]}

    def tasks(self, *options):
        """The rows of tasks-csv, with None for what is empty."""
        rows = list(csv.DictReader(io.StringIO(self.export("tasks-csv", *options))))
        for row in rows:
            for column in row.keys() - {"task_key", "node", "task_group", "source"}:
                row[column] = float(row[column]) if row[column] else None
        return rows

    def events(self, category, *options):
        """From the timeline, in full."""
        events = json.loads(self.export("chrome", *options))["traceEvents"]
        return [event for event in events if event.get("cat") == category]

    def counter(self, name):
        """Its times and values on the timeline."""
        events = json.loads(self.export("chrome"))["traceEvents"]
        return [
            (e["ts"], e["args"]["value"]) for e in events if e["ph"] == "C" and e["name"] == name
        ]

    def processes(self):
        return {p["pid"]: p for node in self.summary["nodes"] for p in node["processes"]}

    def tasks_of(self, function):
        """How many samples with a frame of this name each task has; None is no task."""
        counts = Counter()
        for (first, *frames), count in self.stacks("--group", "task"):
            if any(frame.name.rsplit(".", 1)[-1] == function for frame in frames):
                counts[first.name[5:] if first.name.startswith("task:") else None] += count
        return counts

    def counts(self, *options):
        """How often each group of tasks ran."""
        rows = self.rows("--quick", "--by", "task", *options)
        return {name: row["count"] for name, row in rows.items() if "count" in row}

    def threads(self):
        """The report's rows, by the thread's own name."""
        return {name.split("): ", 1)[1]: row for name, row in self.rows("--by", "thread").items()}


def record(folder, *arguments, **options):
    profctl("record", "--out", folder, *arguments, **options)
    return Run(folder)


def share(row, state):
    return row["state_seconds"][state] / sum(row["state_seconds"].values())


def generate(folder, nodes, seconds, rate, program=BIN.parent / "tests/generate"):
    """A run of the made-up job of tests/bench/job.c."""
    words = map(str, [folder, nodes, seconds, rate])
    subprocess.run([program, *words], check=True, stdout=subprocess.DEVNULL)
    return Run(folder)


def generate_training(folder, nodes, seconds, slow_rank, other_nodes=0):
    """A run of the made-up job of tests/bench/generate_training.c."""
    words = map(str, [folder, nodes, seconds, slow_rank, other_nodes])
    subprocess.run([BIN.parent / "tests/generate_training", *words], check=True)
    return Run(folder)


def generate_service(
    folder, nodes, hours, changes, keep_hours, detail_minutes, size_mb, pin_minute=-60
):
    """The store of tests/bench/generate_service.c, and its minute, bytes and KiB at each tenth."""
    words = map(
        str, [folder, nodes, hours, changes, keep_hours, detail_minutes, size_mb, pin_minute]
    )
    printed = subprocess.check_output([BIN.parent / "tests/generate_service", *words], text=True)
    return Run(folder), [tuple(map(int, line.split())) for line in printed.splitlines()]
