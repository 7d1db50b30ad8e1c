"""Profiles a Ray cluster from its driver."""

from __future__ import annotations

import os
import socket
import tempfile
import threading
import time
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, Callable

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from profcoord import _parcel
from profcoord._profile import Place, Profile, choose_folder, warning_that
from profcoord._programs import Error
from profcoord._result import Result

if TYPE_CHECKING:
    from profcoord._cluster import Coordinator, Invitation

__all__ = ["profile"]


def profile(out: Place = None, **options: Any) -> Profile:
    """Records the driver and every node, those that join later too. Ray need not be running yet.
    The options are those of `profcoord`.

    >>> with profcoord.ray.profile("run/", nodes=10, sample_gpu=5):
    ...     dataset.map_batches(Model).materialize()
    """

    def start(stack: ExitStack) -> Callable[[], Result]:
        from profcoord._cluster import Coordinator, door_name, join
        from profcoord._consent import consenting
        from profcoord.ray._consent import workers_consenting

        if ray.util.client.ray.is_connected():
            raise Error("a Ray Client is outside its cluster; use 'ray job submit'")
        coordinator = Coordinator(choose_folder(out), options)
        stack.callback(coordinator.close)
        own = coordinator.invitation("localhost")
        agent = join(own, door_name(own.key, "driver"), os.getpid(), head=True)
        stack.enter_context(consenting(agent))
        stack.enter_context(workers_consenting(own.key))
        launcher = _Launcher(coordinator)
        launcher.start()
        return launcher.finish

    return Profile(start)


def _make_launch() -> Any:
    """A task, since even an idle actor would keep the autoscaler from removing its node."""
    unpack = _parcel.make_unpacker()

    def launch(invitation: tuple[str, str, str], place: str, name: str) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            unpack(scratch)
            from profcoord._cluster import Invitation, door_name, join

            raylet = int(os.environ["RAY_RAYLET_PID"])
            node = os.getenv("PROFCOORD_NODE", name)
            join(Invitation(*invitation), door_name(invitation[2], place), raylet, node=node)

    # The agent knows the worker by this name, and the worker takes no task of the job's afterwards.
    launch.__name__ = launch.__qualname__ = "profcoord"
    return ray.remote(num_cpus=0, max_calls=1, enable_task_events=False)(launch)  # type: ignore[call-overload]


class _Launcher(threading.Thread):
    """Starts an agent on each node that it has not seen before."""

    def __init__(self, coordinator: Coordinator) -> None:
        super().__init__(name="profcoord", daemon=True)
        self._is_done = threading.Event()
        self._coordinator = coordinator
        self._names: dict[str, str] = {}
        self._pending: dict[Any, str] = {}

    def run(self) -> None:
        with warning_that("starts no more agents"):
            launch, rest = _make_launch(), 0.0
            while not self._is_done.wait(rest):
                # Just after ray.shutdown(), a call would start a new cluster or end the process.
                with ray._private.worker._connect_or_shutdown_lock:
                    began, is_running = time.monotonic(), ray.is_initialized()
                    if is_running:
                        self._collect()
                        self._visit(launch)
                    else:
                        self._pending.clear()
                rest = min(0.5 + 20 * (time.monotonic() - began), 10) if is_running else 0.05

    def finish(self) -> Result:
        self._is_done.set()
        return self._coordinator.finish()

    def _visit(self, launch: Any) -> None:
        invitation: Invitation = self._coordinator.invitation(ray.util.get_node_ip_address())
        here = ray.get_runtime_context().get_node_id()
        for node in ray.nodes():
            node_id, name = node["NodeID"], node["NodeManagerHostname"]
            if not node["Alive"] or node_id in self._names:
                continue
            if node_id != here and name in (socket.gethostname(), *self._names.values()):
                name += f"-{node_id[:6]}"
            self._names[node_id] = name
            there = NodeAffinitySchedulingStrategy(node_id, soft=False)
            task = launch.options(name="profcoord", scheduling_strategy=there)
            place = "driver" if node_id == here else node_id
            self._pending[task.remote(tuple(invitation), place, name)] = name

    def _collect(self) -> None:
        done, _ = ray.wait(list(self._pending), num_returns=len(self._pending) or 1, timeout=0)
        for task in done:
            with warning_that(f"is not recording {self._pending.pop(task)}"):
                ray.get(task)
