"""Exports and the page, on a generated run of 100 nodes and ten minutes, and on a tenth of it.

usage: tests/bench/run.sh size [NODES...]
"""

import os
import subprocess
import sys
import tempfile
import time

from support.browser import chromium, serve
from support.processes import Lab
from support.runs import Run
from support.tools import BIN

SECONDS = 600
FORMATS = ["raw", "pprof", "flamegraph", "html", "perfetto", "chrome", "speedscope"]
COMMANDS = {
    **{name: ["export", "--format", name] for name in FORMATS},
    "report": ["report"],
    "--quick": ["report", "--quick"],
    "diff": ["diff", "--at", str(SECONDS // 2)],
}


def export(lab, name, arguments, samples):
    output, start = lab.folder / "output", time.monotonic()
    with output.open("w") as stream:
        command = [BIN / "profctl", *arguments]
        process = subprocess.Popen(command, stdout=stream, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.monotonic() - start
    assert status == 0
    size = output.stat().st_size
    print(
        f"{name:11}{seconds:7.1f}{samples / seconds / 1e6:11.1f}"
        f"{usage.ru_maxrss / 1024:8.0f}{size / 1e6:9.1f}",
        flush=True,
    )


def view(lab, run):
    with chromium() as browser:
        page = browser.new_page()
        start = time.monotonic()
        page.goto(serve(lab, run))
        page.wait_for_selector(".flame button")
        first = time.monotonic() - start
        page.get_by_text("Reading more").wait_for(state="detached", timeout=600_000)
        print(f"view: first paint {first:.1f} s, the whole run {time.monotonic() - start:.1f} s")


for nodes in map(int, sys.argv[1:] or [10, 100]):
    with tempfile.TemporaryDirectory() as folder, Lab(folder) as laboratory:
        generated = Run(laboratory.folder / "run")
        subprocess.run(
            [BIN.parent / "tests/generate", generated.folder, str(nodes), str(SECONDS), "100"],
            check=True,
        )
        print(f"{nodes:<4}nodes   seconds  M samples/s  MiB RAM  MB out")
        for title, words in COMMANDS.items():
            export(laboratory, title, [*words, generated.folder], nodes * 16 * 100 * SECONDS)
        view(laboratory, generated)
