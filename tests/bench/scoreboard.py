"""How often the first finding names the cause, on jobs whose answers were fixed beforehand.

Each file in corpus/ is a job. Its header says how to run it, and which patterns a right finding's
message matches; a job with none is healthy.
"""

import argparse
import functools
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import tomllib

from support.runs import Run
from support.tools import BIN, CACHE

CORPUS = Path(__file__).parent / "corpus"
RECORDINGS = CACHE / "scoreboard"
MIN_RIGHT, MAX_FALSE_ALARMS, MAX_SAVING_FACTOR = 0.95, 0.05, 1.5


class Job:
    def __init__(self, path):
        self.path, self.name = path, f"{path.parent.name}/{path.stem}"
        block = re.search(r"^# /// script\n(.*?)^# ///", path.read_text(), re.M | re.S)
        self.header = tomllib.loads(re.sub(r"^# ?", "", block[1], flags=re.M)) if block else {}
        self.settings = self.header.get("tool", {}).get("scoreboard", {})
        self.answer = self.settings.get("answer")

    @functools.cached_property
    def environment(self):
        if "requires-python" not in self.header:
            name = self.settings.get("environment", "test")
            return CACHE / ("venv" if name == "test" else name)
        wanted = repr([self.header["requires-python"], self.header.get("dependencies")])
        return RECORDINGS / "environments" / hashlib.sha256(wanted.encode()).hexdigest()[:12]

    def install(self):
        if "requires-python" not in self.header or (self.environment / "ready").exists():
            return
        version = re.search(r"3\.\d+", self.header["requires-python"])[0]
        python = CACHE / "pythons" / version / "bin/python"
        subprocess.run([python, "-m", "venv", self.environment], check=True)
        if packages := self.header.get("dependencies"):
            pip = [
                self.environment / "bin/pip",
                "install",
                "--quiet",
                "--disable-pip-version-check",
            ]
            subprocess.run([*pip, *packages], check=True)
        (self.environment / "ready").touch()

    def folder(self, is_fixed=False):
        return RECORDINGS / (self.name + "-fixed" * is_fixed)

    def record(self, is_fixed=False):
        folder = self.folder(is_fixed)
        shutil.rmtree(folder, ignore_errors=True)
        folder.parent.mkdir(parents=True, exist_ok=True)
        program, *words = self.settings.get("command", ["python"])
        env = {**os.environ, "PATH": f"{self.environment}/bin:{os.environ['PATH']}"}
        env.update({"FIXED": "1"} if is_fixed else {})
        del env["PYTHONPATH"]
        with tempfile.TemporaryDirectory() as scratch, open(f"{folder}.log", "w") as log:
            command = [self.environment / "bin" / program, *words, self.path]
            command = [BIN / "profctl", "record", "--out", folder, "--", *command]
            subprocess.run(command, cwd=scratch, env=env, stdout=log, stderr=log, timeout=300)

    def findings(self):
        return Run(self.folder()).report()["findings"]

    def is_named_by(self, finding):
        return all(re.search(pattern, finding["message"], re.I) for pattern in self.answer)


def judge(job):
    """For a faulty job, the place of the first right finding; for a healthy one, its problems."""
    findings = job.findings()
    problems = [finding for finding in findings if finding["severity"] == "problem"]
    if job.answer:
        result = next((n for n, f in enumerate(findings, 1) if job.is_named_by(f)), None)
        verdict = {1: "right", None: "WRONG"}.get(result, f"LATE {result}")
    else:
        result, verdict = len(problems), "ALARM" if problems else "quiet"
    first = findings[0] if findings else {"kind": "nothing", "severity": "", "message": ""}
    print(f"{verdict:6} {job.name}: {first['kind']} {first['severity']}: {first['message']}")
    return result


def check_saving(job):
    before, after = (Run(job.folder(is_fixed)).summary["seconds"] for is_fixed in [False, True])
    claimed = job.findings()[0].get("saving_seconds")
    if claimed is None:
        print(f"{job.name}: no saving was claimed, and {before - after:.1f} s was saved")
        return None
    print(f"{job.name}: {claimed:.1f} s was claimed, and {before - after:.1f} s saved")
    return claimed / MAX_SAVING_FACTOR <= before - after <= claimed * MAX_SAVING_FACTOR


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'bugs/*'")
    parser.add_argument("--install", action="store_true", help="only make the jobs' environments")
    parser.add_argument("--saved", action="store_true", help="record only what is not yet there")
    options = parser.parse_args()
    paths = sorted(CORPUS.glob("*/*.py"))
    jobs = [
        Job(path) for path in paths if any(path.with_suffix("").match(p) for p in options.patterns)
    ]
    if options.install:
        for job in jobs:
            job.install()
        return 0

    sys.stdout.reconfigure(line_buffering=True)
    places, alarms = [], []
    fixable = [job for job in jobs if job.settings.get("has-fix")]
    for job in jobs:
        for is_fixed in [False, True] if job in fixable else [False]:
            if not (options.saved and job.folder(is_fixed).exists()):
                job.record(is_fixed)
        (places if job.answer else alarms).append(judge(job))
    savings = [is_near for job in fixable if (is_near := check_saving(job)) is not None]

    first, early = (sum(place is not None and place <= n for place in places) for n in [1, 3])
    false_alarms = sum(map(bool, alarms))
    print(f"Right first: {first} of {len(places)} (target: {MIN_RIGHT:.0%})")
    print(f"Right among the first three: {early} of {len(places)}")
    print(f"False alarms: {false_alarms} of {len(alarms)} (target: at most {MAX_FALSE_ALARMS:.0%})")
    print(f"Savings within a factor of {MAX_SAVING_FACTOR}: {sum(savings)} of {len(savings)}")
    return (
        first < MIN_RIGHT * len(places)
        or false_alarms > MAX_FALSE_ALARMS * len(alarms)
        or not all(savings)
    )


if __name__ == "__main__":
    sys.exit(main())
