"""A service's store, on simulated time.

usage: tests/bench/run.sh service [long | wide]...

  long  35 days of 2 nodes: whether size, memory and a job's report stay flat
  wide  9 hours of 100 nodes: the size of each tier, and from that of 30 days
"""

import json
import sys
import tempfile
import time
from pathlib import Path

from support.runs import generate_service, profctl

DAYS, DETAIL_HOURS, LIMIT_GB = 30, 3, 20
CHANGES = 60  # of a worker's stack in a minute
RAW_BYTES_AN_HOUR = 100 * 16 * 100 * 3600 * 3.7  # of 100 nodes, as in the benchmark `size`
misses = []


def time_reports(run):
    jobs = json.loads(profctl("jobs", run.folder, "--json").stdout)["jobs"]
    seconds = []
    for job in jobs[:: max(len(jobs) // 12, 1)] + jobs[-1:]:
        start = time.monotonic()
        run.report("--job", job["name"])
        seconds.append(time.monotonic() - start)
    print(f"{len(jobs)} jobs; a job's report takes {min(seconds):.2f} to {max(seconds):.2f} s")
    if max(seconds) > 2:
        misses.append("a job's report takes over 2 s")


def simulate(folder, nodes, hours, detail_minutes):
    run, tenths = generate_service(
        folder / "run", nodes, hours, CHANGES, DAYS * 24, detail_minutes, LIMIT_GB * 1000
    )
    for minute, size, kib in tenths:
        print(f"after {minute / 60:6.1f} h: {size / 1e6:7.1f} MB, memory {kib / 1024:.1f} MiB")
    time_reports(run)
    return run, tenths


def long(folder):
    _, tenths = simulate(folder, 2, 35 * 24, DETAIL_HOURS * 60)
    if tenths[-1][2] > 1.25 * tenths[1][2]:
        misses.append("memory grows")


def wide(folder):
    run, _ = simulate(folder, 100, 9, DETAIL_HOURS * 60)
    hourly = dict(
        run.query(
            "SELECT level, avg(3600e9 / (end_ns - start_ns) *"
            " (SELECT total(length(data)) FROM blocks WHERE window_id = windows.id))"
            " FROM windows WHERE closed GROUP BY level"
        )
    )
    print(", ".join(f"level {level}: {size / 1e6:.1f} MB/h" for level, size in hourly.items()))
    detail = max(hourly[0], RAW_BYTES_AN_HOUR) * DETAIL_HOURS
    total = detail + hourly[1] * 16 * DETAIL_HOURS + (hourly[2] + hourly[3]) * DAYS * 24
    print(f"by those, {DAYS} days take {total / 1e9:.1f} GB, with {detail / 1e9:.1f} of detail")
    if total > LIMIT_GB * 1e9:
        misses.append(f"30 days do not fit in {LIMIT_GB} GB")


for name in sys.argv[1:] or ["long", "wide"]:
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        {"long": long, "wide": wide}[name](Path(scratch))
sys.exit("\n".join(f"missed: {miss}" for miss in misses) or None)
