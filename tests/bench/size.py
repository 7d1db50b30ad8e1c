"""Readers and ingest on generated runs, beside the release that wrote format 1.

usage: tests/bench/run.sh size [reading | page | growth | ingest]...

  reading  each command on ten minutes of 100 nodes
  page     the served page of that run
  growth   ten minutes of 20 nodes, against a run ten times as long
  ingest   both releases' coordinators at once, each with a swarm of 100 agents
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import namedtuple
from pathlib import Path

from support.browser import chromium, serve, settle
from support.processes import Lab, cpu_seconds
from support.runs import Run
from support.tools import BIN

OURS, BASELINE = BIN.parent, Path(os.environ["BASELINE_BUILD"])
SECONDS = 600
FLAME = ["export", "--format", "flamegraph"]
# These must take at most a twentieth of the baseline's CPU.
SUMS = {
    "report": ["report"],
    "report --by task": ["report", "--by", "task"],
    "flame graph": FLAME,
    **{
        f"flame, {start} to {end}": [*FLAME, "--from", str(start), "--to", str(end)]
        for start, end in [(100.3, 450.7), (200.5, 260.5), (301.3, 311.1)]
    },
}
OTHERS = {
    "flame, one node": [*FLAME, "--node", "node007"],
    "diff --at": ["diff", "--at", str(SECONDS // 2)],
    **{name: ["export", "--format", name] for name in ["html", "perfetto", "chrome", "speedscope"]},
}

Cost = namedtuple("Cost", "seconds mib")
misses = []


def judge(title, ratio, bound):
    if ratio > bound:
        misses.append(f"{title}: {ratio:.3f}, over {bound:.3g}")


def run_once(command, output):
    with output.open("w") as stream:
        # A child's peak memory starts at its parent's, so this needs a small one.
        timed = ["/usr/bin/time", "--format", "%M", *command]
        process = subprocess.Popen(timed, stdout=stream, stderr=subprocess.PIPE, text=True)
        log = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, log
    return Cost(usage.ru_utime + usage.ru_stime, int(log.split()[-1]) / 1024)


def measure(build, words, run):
    """The median of several rounds, if one is brief."""
    command, output = [build / "bin/profctl", *words, run], run.parent / "output"
    costs = [run_once(command, output)]
    while len(costs) < 9 and sum(cost.seconds for cost in costs) < 1:
        costs.append(run_once(command, output))
    return Cost(*map(statistics.median, zip(*costs)))


def generate(build, run, nodes, seconds):
    words = [build / "tests/generate", run, str(nodes), str(seconds), "100"]
    printed = subprocess.check_output(words, text=True)
    size = (run / "recording.sqlite").stat().st_size / (nodes * 16 * 100 * seconds)
    print(f"{run.name}: {nodes} nodes for {seconds} s, at {size:.2f} bytes a sample", flush=True)
    return printed


SELECT = """async (view) => {
  const total = () => document.querySelector("#total").dataset.amount;
  const [start, before] = [performance.now(), total()];
  location.hash = view;
  while (total() === before) await new Promise((resume) => setTimeout(resume));
  return (performance.now() - start) / 1000;
}"""
SELECTIONS = {
    "60 s": "from=100.3&to=160.9",
    "1 s": "from=300.3&to=301.4",
    "a node": "node=node042",
    "a process": "process=node042:101",
    "a group of tasks, over 200 s": "task=transform&from=200.7&to=400.1",
}


def view(lab, run):
    """Its targets are times that a person waits."""
    with chromium() as browser:
        page, url = browser.new_page(), serve(lab, Run(run))
        start = time.monotonic()
        page.goto(url)
        settle(page)
        print(f"view: complete after {time.monotonic() - start:.2f} s")
        judge("view: seconds until complete", time.monotonic() - start, 2)
        for title, selection in SELECTIONS.items():
            start, seconds = time.monotonic(), page.evaluate(SELECT, selection)
            settle(page)
            print(f"{title}: sums in {seconds:.2f} s, and all in {time.monotonic() - start:.2f} s")
            judge(f"view: seconds to sum {title}", seconds, 0.2)


def page(lab):
    generate(OURS, lab.folder / "ours", 100, SECONDS)
    view(lab, lab.folder / "ours")


def reading(lab):
    ours, theirs = lab.folder / "ours", lab.folder / "baseline"
    generate(OURS, ours, 100, SECONDS)
    generate(BASELINE, theirs, 100, SECONDS)
    print(f"{'':22}CPU s     MiB  baseline's     MiB   ratio")
    for title, words in {**SUMS, **OTHERS}.items():
        new, old = measure(OURS, words, ours), measure(BASELINE, words, theirs)
        print(
            f"{title:22}{new.seconds:5.2f}{new.mib:8.0f}{old.seconds:12.2f}{old.mib:8.0f}"
            f"   1/{old.seconds / new.seconds:.1f}",
            flush=True,
        )
        if title in SUMS:
            judge(title, new.seconds / old.seconds, 1 / 20)


def growth(lab):
    """The stop finishes the recording, and then writes the timeline and the page."""
    short, long = lab.folder / "short", lab.folder / "long"
    finishing = [float(generate(OURS, *each)) for each in [(short, 20, 600), (long, 20, 6000)]]
    print(f"{'':22}CPU s     MiB  ten times as long")
    print(f"{'stop: recording':22}{finishing[0]:5.2f}{'':8}{finishing[1]:12.2f}")
    stop = {f"stop: {name}": OTHERS[name] for name in ["perfetto", "html"]}
    for title, words in {**SUMS, **stop}.items():
        # A range is ten times as long too.
        scaled = [str(float(w) * 10 + 0.3) if w[0].isdigit() else w for w in words]
        a, b = measure(OURS, words, short), measure(OURS, scaled, long)
        print(f"{title:22}{a.seconds:5.2f}{a.mib:8.0f}{b.seconds:12.2f}{b.mib:8.0f}", flush=True)
        if title in SUMS:
            judge(f"{title}, longer: time", b.seconds / a.seconds, 2)
            judge(f"{title}, longer: memory", b.mib / a.mib, 2)


def ingest(lab):
    """Over eight minutes, so that it includes one coarser window."""
    pids = []
    for port, build in enumerate([OURS, BASELINE], 7001):
        address, out = f"127.0.0.1:{port}", lab.folder / str(port)
        words = ["--listen", address, "--out", out, "--rate", 100]
        pids.append(lab.start(build / "bin/profcoord", *words).pid)
        lab.start(build / "tests/swarm", address, 100).stdout.readline()
    time.sleep(90)
    before = list(map(cpu_seconds, pids))
    time.sleep(480)
    new, old = (cpu_seconds(pid) - used for pid, used in zip(pids, before))
    print(f"ingest: {new / 480:.1%} of a core, and the baseline {old / 480:.1%}: {new / old:.2f}")
    judge("ingest", new / old, 1.25)


for name in sys.argv[1:] or ["reading", "page", "growth", "ingest"]:
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, Lab(folder) as laboratory:
        {"reading": reading, "page": page, "growth": growth, "ingest": ingest}[name](laboratory)
sys.exit("\n".join(f"missed: {miss}" for miss in misses) or None)
