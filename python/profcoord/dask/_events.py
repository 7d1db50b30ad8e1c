"""Every Dask task's exact start and end, and every transfer between workers."""

from __future__ import annotations

import threading
import time
from typing import Any

from distributed import WorkerPlugin

from profcoord._ring import DASK_TASK, DASK_TRANSFER, write


class Events(WorkerPlugin):
    name = "profcoord"
    idempotent = True

    def setup(self, worker: Any) -> None:
        self._worker = worker
        self._delays: dict[object, float] = {}
        self._tids: dict[int | None, int] = {}
        self._last_transfer: object = None

    def transition(self, key: Any, start: str, finish: str, **_: Any) -> None:
        if finish == "executing":
            self._delays.setdefault(key, self._worker.scheduler_delay)
        elif start == "flight":
            self._write_transfer()
        elif finish not in ("long-running", "cancelled", "resumed"):
            delay = self._delays.pop(key, None)
            # With no delay noted, it began before we did.
            if delay is not None or start in ("executing", "long-running"):
                self._write_task(key, self._worker.scheduler_delay if delay is None else delay)

    def _write(self, kind: int, times: Any, delay: float, text: str, tid: int) -> None:
        # Dask shifts its times to the scheduler's real clock.
        offset_ns = time.monotonic_ns() - time.time_ns() - round(delay * 1e9)
        start_ns, stop_ns = round(times["start"] * 1e9), round(times["stop"] * 1e9)
        write(kind, start_ns + offset_ns, stop_ns + offset_ns, text, tid)

    def _tid(self, ident: int | None) -> int:
        if ident not in self._tids:
            self._tids = {t.ident: t.native_id or 0 for t in threading.enumerate()}
        return self._tids.setdefault(ident, 0)

    def _write_task(self, key: Any, delay: float) -> None:
        task = self._worker.state.tasks.get(key)
        for times in reversed(task.startstops if task else ()):
            if times["action"] == "compute":
                outcome = (
                    f"bytes={task.nbytes}" if task.state == "memory" else f"state={task.state}"
                )
                if task.state == "error":
                    outcome = f"error={task.exception_text}"
                tid = self._tid(self._worker.threads.get(key))
                self._write(DASK_TASK, times, delay, f"{key}\0{outcome}", tid)
                return

    def _write_transfer(self) -> None:
        log = self._worker.transfer_incoming_log
        news = []
        for transfer in reversed(log):
            if transfer is self._last_transfer:
                break
            news.append(transfer)
        for transfer in reversed(news):
            keys = transfer["keys"]
            text = (
                f"transfer\0from={transfer['who']}\0bytes={transfer['total']}"
                f"\0keys={len(keys)}\0first_key={next(iter(keys), '')}"
            )
            self._write(DASK_TRANSFER, transfer, self._worker.scheduler_delay, text, 0)
            self._last_transfer = transfer
