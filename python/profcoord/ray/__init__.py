"""Profiles a Ray cluster from its driver."""

from __future__ import annotations

import os
from contextlib import ExitStack
from typing import Any, Callable

import ray

from profcoord._profile import Place, Profile, choose_folder
from profcoord._programs import Error
from profcoord._result import Result

__all__ = ["profile"]


def profile(out: Place = None, *, all_jobs: bool = False, **options: Any) -> Profile:
    """Records the driver and its workers on every node, those that join later too. With `all_jobs`,
    also other drivers' workers. Ray need not be running yet. The options are those of `profcoord`.

    >>> with profcoord.ray.profile("run/", nodes=10, sample_gpu=5):
    ...     dataset.map_batches(Model).materialize()
    """

    def start(stack: ExitStack) -> Callable[[], Result]:
        from profcoord._cluster import Coordinator
        from profcoord._ptrace_permission import permitting_ptrace
        from profcoord.ray._launcher import Launcher
        from profcoord.ray._ptrace_permission import workers_permitting_ptrace

        if ray.util.client.ray.is_connected():
            raise Error("a Ray Client is outside its cluster; use 'ray job submit'")
        coordinator = Coordinator(choose_folder(out), options)
        stack.callback(coordinator.close)
        launcher = Launcher(coordinator, all_jobs)
        stack.enter_context(permitting_ptrace(launcher.join_here(os.getpid())))
        stack.enter_context(workers_permitting_ptrace(coordinator.key))
        launcher.look()  # ahead of the job's own tasks
        launcher.start()
        return launcher.finish

    return Profile(start)
