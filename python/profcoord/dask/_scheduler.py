"""A run's coordinator lives beside the scheduler, the one machine that every worker can reach."""

from __future__ import annotations

import asyncio
import shutil
import socket
import tempfile
import time
from concurrent.futures import Future
from contextlib import ExitStack
from pathlib import Path
from threading import Thread
from typing import Any

from distributed import SchedulerPlugin
from distributed.comm.addressing import get_address_host
from distributed.protocol.pickle import dumps

from profcoord._cluster import Coordinator, Invitation
from profcoord._profile import START_SECONDS, choose_folder, warning_that
from profcoord.dask import _worker
from profcoord.dask._memusage import Memusage

CHUNK_BYTES = 16 << 20


async def in_thread(function: Any, *arguments: Any) -> Any:
    """Not the loop's executor, which takes no work once the interpreter has begun to exit."""
    outcome: Future[Any] = Future()

    def work() -> None:
        try:
            outcome.set_result(function(*arguments))
        except Exception as error:
            outcome.set_exception(error)

    try:
        Thread(target=work, name="profcoord", daemon=True).start()
    except RuntimeError:  # nor, from Python 3.12, does a thread start then
        work()
    return await asyncio.wrap_future(outcome)


class Run(SchedulerPlugin):
    """It finishes when it is asked to, when its client goes, or when the scheduler closes."""

    def __init__(self, scheduler: Any, client: str | None) -> None:
        self._scheduler, self._client = scheduler, client
        self._stack = ExitStack()
        self._memusage: Memusage | None = None
        self._ending: asyncio.Future[None] | None = None

    def open(self, folder: Path, options: dict[str, Any], csv: Path | None) -> Invitation:
        with ExitStack() as stack:
            self.coordinator = Coordinator(folder, options)
            stack.callback(self.coordinator.close)
            address = self._scheduler.address
            host = "localhost" if address.startswith("inproc:") else get_address_host(address)
            invitation = self.coordinator.invitation(host)
            self.name = f"profcoord-{invitation.key}"
            _worker.enter(invitation, stack, head=True)
            self.for_workers = dumps(_worker.make_plugin(invitation))
            if csv:
                self._memusage = Memusage(csv, self.coordinator)
                self._memusage.start()
            self._stack = stack.pop_all()
        return invitation

    def transition(self, key: Any, start: str, finish: str, *_: Any, **details: Any) -> None:
        if self._memusage and start == "processing" and finish in ("memory", "erred"):
            starts = [each["start"] for each in details.get("startstops", ())]
            self._memusage.hear(key, min(starts, default=time.time()))

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self._client:
            self.end()

    async def before_close(self) -> None:
        await self.end()

    def end(self) -> asyncio.Future[None]:
        self._ending = self._ending or asyncio.ensure_future(self._end())
        return self._ending

    async def _end(self) -> None:
        with warning_that("could not finish its run"), self._stack:
            await in_thread(self._finish)
        self._scheduler.remove_plugin(self.name)
        await self.tell_workers(self._scheduler.unregister_worker_plugin(None, self.name))

    def _finish(self) -> None:
        if self._memusage:
            self._memusage.halt()
        self.coordinator.finish()
        if self._memusage:
            self._memusage.conclude()

    @staticmethod
    async def tell_workers(broadcast: Any) -> None:
        """A task that holds the GIL keeps its worker from answering."""
        sending = asyncio.ensure_future(broadcast)
        sending.add_done_callback(lambda _: sending.cancelled() or sending.exception())
        await asyncio.wait([sending], timeout=START_SECONDS / 3)


async def begin(
    out: str, options: dict[str, Any], csv: str | None, client: Any, dask_scheduler: Any
) -> tuple[tuple[str, ...], str, bool]:
    """`client` is its id and its host, or None. Returns the invitation, the run's folder, and
    whether the client must fetch it."""
    client_id, host = client or (None, socket.gethostname())
    is_afar = host != socket.gethostname()
    folder = Path(tempfile.mkdtemp(prefix="profcoord-")) if is_afar else choose_folder(out)
    run = Run(dask_scheduler, client_id)
    table = Path(csv).expanduser() if csv else None
    invitation = await in_thread(run.open, folder, options, table)
    dask_scheduler.add_plugin(run, name=run.name)
    # As register_worker_plugin() does, whose parameters vary with the release.
    dask_scheduler.worker_plugins[run.name] = run.for_workers
    message = {"op": "plugin-add", "plugin": run.for_workers, "name": run.name}
    await run.tell_workers(dask_scheduler.broadcast(msg=message))
    return tuple(invitation), str(folder), is_afar


async def end(key: str, folder: str, dask_scheduler: Any) -> list[str]:
    """Returns the names of the run's files."""
    run = dask_scheduler.plugins.get(f"profcoord-{key}")
    if run:
        await run.end()
    return [str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file()]


def read(folder: str, name: str, offset: int) -> bytes:
    with Path(folder, name).open("rb") as file:
        file.seek(offset)
        return file.read(CHUNK_BYTES)


def remove(folder: str) -> None:
    shutil.rmtree(folder)
