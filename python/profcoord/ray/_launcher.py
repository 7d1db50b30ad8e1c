"""Starts an agent on each of Ray's nodes."""

from __future__ import annotations

import contextlib
import functools
import os
import socket
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from profcoord import _ship
from profcoord._cluster import Coordinator, attach_socket_name, join
from profcoord._profile import warning_that
from profcoord._result import Result

NIL_JOB = "ffffffff"


@functools.lru_cache(maxsize=None)
def _make_launch() -> Any:
    """A task, since even an idle actor would keep the autoscaler from removing its node."""
    unpack = _ship.make_unpacker()

    def launch(fields: tuple[str, str, str], node_id: str, name: str, job: str | None) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            unpack(scratch)
            from profcoord._cluster import Invitation, attach_socket_name, join

            invitation, raylet = Invitation(*fields), int(os.environ["RAY_RAYLET_PID"])
            node = os.getenv("PROFCOORD_NODE", name)
            join(
                invitation,
                attach_socket_name(invitation.key, node_id),
                raylet,
                node=node,
                ray_job=job,
            )

    # The agent knows the worker by this name, and the worker takes no task of the job's afterwards.
    launch.__name__ = launch.__qualname__ = "profcoord"
    options: Any = {"num_cpus": 0, "max_calls": 1, "enable_task_events": False}
    return ray.remote(**options)(launch)


def _find_raylet(node_id: str) -> int | None:
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            is_raylet = (folder / "comm").read_bytes() == b"raylet\n"
            if is_raylet and f"--node_id={node_id}".encode() in (folder / "cmdline").read_bytes():
                return int(folder.name)
    return None


class Launcher(threading.Thread):
    def __init__(self, coordinator: Coordinator, all_jobs: bool) -> None:
        super().__init__(name="profcoord", daemon=True)
        self._is_done = threading.Event()
        self._coordinator = coordinator
        self._job = None if all_jobs else NIL_JOB
        self._names: dict[str, str] = {}
        self._visited: set[tuple[str, str | None]] = set()
        self._pending: dict[Any, str] = {}

    def join_here(self, pid: int) -> int:
        """The driver's node is always sampled."""
        invitation = self._coordinator.invitation("localhost")
        return join(
            invitation,
            attach_socket_name(invitation.key, "driver"),
            pid,
            head=True,
            ray_job=self._job,
        )

    def look(self) -> bool:
        """For nodes that it has not seen before. False if Ray is not running."""
        # Just after ray.shutdown(), a call would start a new cluster or end the process.
        with ray._private.worker._connect_or_shutdown_lock:
            if not ray.is_initialized():
                self._pending.clear()
                return False
            self._collect()
            if self._job not in (None, ray.get_runtime_context().get_job_id()):
                self._job = ray.get_runtime_context().get_job_id()
                self.join_here(os.getpid())
            for node in ray.nodes():
                if node["Alive"] and (node["NodeID"], self._job) not in self._visited:
                    self._visit(node["NodeID"], node["NodeManagerHostname"])
            return True

    def run(self) -> None:
        rest = 0.05
        with warning_that("starts no more agents"):
            while not self._is_done.wait(rest):
                began = time.monotonic()
                rest = min(0.5 + 20 * (time.monotonic() - began), 10) if self.look() else 0.05

    def finish(self) -> Result:
        self._is_done.set()
        return self._coordinator.finish()

    def _visit(self, node_id: str, name: str) -> None:
        raylet = node_id == ray.get_runtime_context().get_node_id() and _find_raylet(node_id)
        if name in (socket.gethostname(), *self._names.values()):
            name += f"-{node_id[:6]}"
        name = self._names.setdefault(node_id, name)
        self._visited.add((node_id, self._job))
        if raylet:
            self.join_here(raylet)
            return
        invitation = self._coordinator.invitation(ray.util.get_node_ip_address())
        there = NodeAffinitySchedulingStrategy(node_id, soft=False)
        launch = _make_launch().options(name="profcoord", scheduling_strategy=there)
        self._pending[launch.remote(tuple(invitation), node_id, name, self._job)] = name

    def _collect(self) -> None:
        done, _ = ray.wait(list(self._pending), num_returns=len(self._pending) or 1, timeout=0)
        for task in done:
            with warning_that(f"is not recording {self._pending.pop(task)}"):
                ray.get(task)
