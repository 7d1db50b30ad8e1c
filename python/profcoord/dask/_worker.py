"""What brings a worker into a run."""

from __future__ import annotations

import asyncio
import logging
import os
from contextlib import ExitStack
from typing import Any

from distributed import WorkerPlugin

from profcoord import _ship
from profcoord._cluster import Invitation, attach_socket_name, join, scope_of_this_process
from profcoord._ptrace_permission import permitting_ptrace


def enter(invitation: Invitation, stack: ExitStack, **options: Any) -> None:
    """The processes of a machine share one agent."""
    socket_name = attach_socket_name(invitation.key, scope_of_this_process())
    stack.enter_context(permitting_ptrace(join(invitation, socket_name, os.getpid(), **options)))
    join(invitation, socket_name, os.getpid(), **options)  # so that it tries again now


def make_plugin(invitation: Invitation) -> WorkerPlugin:
    """The class is pickled whole, since a worker that cannot load a plugin does not start."""
    unpack, fields = _ship.make_unpacker(), tuple(invitation)

    def arrive(scratch: str, stack: ExitStack) -> None:
        unpack(scratch)
        from profcoord._cluster import Invitation
        from profcoord.dask._worker import enter

        enter(Invitation(*fields), stack)

    class Arrival(WorkerPlugin):
        events: Any = None

        async def setup(self, worker: Any) -> None:
            self.stack = ExitStack()
            try:
                loop = asyncio.get_running_loop()
                await loop.run_in_executor(None, arrive, worker.local_directory, self.stack)
                from profcoord.dask._events import Events

                if Events.name not in worker.plugins:
                    self.events = Events()
                    self.events.setup(worker)
            except Exception as error:
                message = "profcoord is not recording %s: %s"
                logging.getLogger("profcoord").warning(message, worker.address, error)

        def transition(self, key: Any, start: str, finish: str, **_: Any) -> None:
            if self.events:
                self.events.transition(key, start, finish)

        def teardown(self, worker: Any) -> None:
            self.stack.close()

    return Arrival()
