"""dask-memusage's file, which gains a row as each task finishes."""

from __future__ import annotations

import csv
import io
import re
import threading
import time
from pathlib import Path
from typing import Collection

from profcoord import _programs
from profcoord._cluster import Coordinator
from profcoord._profile import warning_that

COLUMNS = ["task_key", "min_memory_mb", "max_memory_mb"]
KEY_LENGTH = 200  # a longer one may have been cut


def _is_among(recorded: str, keys: Collection[str]) -> bool:
    """The agent masks the credentials in a key."""
    if "***" not in recorded:
        return recorded in keys
    pattern = re.compile(".*".join(map(re.escape, recorded.split("***"))), re.DOTALL)
    return any(pattern.fullmatch(key) for key in keys)


class Memusage(threading.Thread):
    def __init__(self, path: Path, coordinator: Coordinator) -> None:
        super().__init__(name="profcoord", daemon=True)
        self._file = path.open("w", newline="", encoding="utf-8")
        self._coordinator = coordinator
        self._lock, self._is_done = threading.Lock(), threading.Event()
        self._finished: dict[str, float] = {}  # each with when it began
        self._write([COLUMNS])

    def hear(self, key: object, began: float) -> None:
        """Of a task that has finished. The time is the real clock's."""
        with self._lock:
            self._finished.setdefault(str(key)[:KEY_LENGTH], began)

    def run(self) -> None:
        rest = 1.0
        while not self._is_done.wait(rest):
            began = time.monotonic()
            with warning_that("left tasks out of its CSV"):
                self._add_rows(is_live=True)
            rest = 1 + 10 * (time.monotonic() - began)

    def halt(self) -> None:
        self._is_done.set()
        self.join()

    def conclude(self) -> None:
        """Once the run has finished."""
        with self._file:
            self._add_rows(is_live=False)

    def _add_rows(self, is_live: bool) -> None:
        with self._lock:
            finished, self._finished = self._finished, {}
        if not finished:
            return
        if is_live:
            self._coordinator.flush()
        since = max(min(finished.values()) - self._coordinator.started - 1, 0)
        table = _programs.profctl(
            "export", self._coordinator.folder, "--format=tasks-csv", f"--from={since:.3f}"
        )
        # A key may have run before, and has an apostrophe in front if it looks like a formula.
        latest = {
            row["task_key"]: [row[column] for column in COLUMNS]
            for row in csv.DictReader(io.StringIO(table))
            if row["source"] != "child"
            and _is_among(row["task_key"][row["task_key"].startswith("'") :][:KEY_LENGTH], finished)
        }
        self._write(list(latest.values()))

    def _write(self, rows: list[list[str]]) -> None:
        csv.writer(self._file).writerows(rows)
        self._file.flush()
