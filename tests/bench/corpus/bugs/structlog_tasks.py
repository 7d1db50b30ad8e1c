# /// script
# requires-python = "==3.11.*"
# dependencies = ["structlog==25.5.0"]
# [tool.scoreboard]
# answer = ['grows|leak', 'WRITE_LOCKS']
# fixed = ["structlog==26.1.0"]
# ///
"""Giving each task a log of its own keeps all of the logs.

Report: https://github.com/hynek/structlog/pull/806
Fix: https://github.com/hynek/structlog/pull/807
Cause: The module's dict WRITE_LOCKS has a lock for every file that a logger has written to, keyed
by the file, and never drops one. The fix makes its keys weak.
"""

import io
import zlib

import structlog

PROCESSORS = [structlog.processors.add_log_level, structlog.processors.JSONRenderer()]


def run_task(number):
    output = io.StringIO()
    log = structlog.wrap_logger(structlog.WriteLogger(output), PROCESSORS).bind(task=number)
    for step in range(40):
        log.info("copied", step=step, files=[f"raw/{number}/part-{k}.csv" for k in range(20)])
    return zlib.crc32(output.getvalue().encode())


def main():
    print(max(run_task(n) for n in range(14_000)))


main()
