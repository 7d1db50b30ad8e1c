"""Profiles a Dask cluster, whose scheduler must have this package."""

from __future__ import annotations

import asyncio
import socket
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Callable

import click
from distributed import Client, Scheduler
from distributed.deploy.cluster import Cluster

from profcoord._cluster import Invitation
from profcoord._profile import START_SECONDS, Place, Profile, choose_folder, warning_that
from profcoord._programs import PATIENCE_SECONDS, Error
from profcoord._result import Result
from profcoord.dask import _scheduler, _worker
from profcoord.dask._events import Events

__all__ = ["Events", "dask_setup", "install", "profile"]


def _connect(cluster: Any, stack: ExitStack) -> Client:
    """`client.scheduler` is only a connection, but it has an address too."""
    if not isinstance(cluster, Client):
        address = cluster if isinstance(cluster, Cluster) else cluster.address
        cluster = stack.enter_context(Client(address, set_as_default=False))
    if cluster.asynchronous:
        raise Error("it needs a client that is not asynchronous")
    return cluster  # type: ignore[no-any-return]


def _ask(client: Client, function: Any, *arguments: Any) -> Any:
    question = client._run_on_scheduler
    return client.sync(question, function, *arguments, callback_timeout=PATIENCE_SECONDS)


def _fetch(client: Client, source: str, names: list[str], folder: Path) -> None:
    folder.mkdir(0o700, parents=True, exist_ok=True)
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        with (folder / name).open("wb") as file:
            while file.write(_ask(client, _scheduler.read, source, name, file.tell())):
                pass
    _ask(client, _scheduler.remove, source)


def profile(cluster: Any, out: Place = None, **options: Any) -> Profile:
    """Records the client, the scheduler and every worker, those that join later too. It takes a
    client or a cluster. The options are those of `profcoord`.

    >>> with profcoord.dask.profile(client, "run/"):
    ...     frame.compute()
    """

    def start(stack: ExitStack) -> Callable[[], Result]:
        client, folder = _connect(cluster, stack), choose_folder(out)
        who = client.id, socket.gethostname()
        fields, there, is_afar = _ask(client, _scheduler.begin, str(folder), options, None, who)
        invitation = Invitation(*fields)
        if sys.platform == "linux":
            with warning_that("is not recording the client"):
                _worker.enter(invitation, stack, head=True)

        def finish() -> Result:
            if client.status == "running":
                names = _ask(client, _scheduler.end, invitation.key, there)
                if is_afar:
                    _fetch(client, there, names, folder)
            elif is_afar or not Path(there, "summary.json").exists():
                raise Error(f"the client closed first; the scheduler writes it to {there}")
            return Result.read(folder if is_afar else Path(there))

        return finish

    return Profile(start)


async def _install(scheduler: Any, csv_path: str, options: dict[str, Any]) -> None:
    with warning_that("is not recording"):
        await _scheduler.begin(_run_beside(csv_path), options, csv_path, None, scheduler)


def _run_beside(csv_path: str) -> str:
    return str(Path(csv_path).with_suffix(".profcoord"))


def install(scheduler: Any, csv_path: Place, **options: Any) -> None:
    """As dask-memusage's: until the scheduler closes, it adds each task's memory to a file on its
    machine. It takes a scheduler, a client or a cluster. The whole run goes beside the file."""
    path = str(csv_path)
    with warning_that("is not recording"), ExitStack() as stack:
        if not isinstance(scheduler, Scheduler):
            client = _connect(scheduler, stack)
            _ask(client, _scheduler.begin, _run_beside(path), options, path, None)
            return
        loop = scheduler.loop.asyncio_loop  # type: ignore[attr-defined]
        started = asyncio.run_coroutine_threadsafe(_install(scheduler, path, options), loop)
        if asyncio._get_running_loop() is not loop:
            started.result(2 * START_SECONDS)


@click.command()
@click.option("--memusage-csv", metavar="FILE", help="Add each task's memory to FILE.")
async def dask_setup(server: Any, memusage_csv: str | None) -> None:
    """What Dask calls in a preload."""
    if isinstance(server, Scheduler) and memusage_csv:
        await _install(server, memusage_csv, {})
    elif hasattr(server, "transfer_incoming_log"):  # a nanny may load it too
        await server.plugin_add(Events(), name=Events.name)
