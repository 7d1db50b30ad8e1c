"""Under Yama, each worker must name its node's agent. Ray's only way into every worker is a set-up
hook, and after ray.init() only a task's own runtime environment can bring one."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import gc
import json
import os
import threading
import time
from typing import Any, Callable, Iterator
from unittest.mock import patch

import ray
from ray._private.ray_constants import WORKER_PROCESS_SETUP_HOOK_ENV_VAR as HOOK
from ray._private.runtime_env import setup_hook
from ray._private.utils import get_runtime_env_info
from ray.actor import ActorClass, ActorHandle
from ray.remote_function import RemoteFunction
from ray.runtime_env import RuntimeEnv

from profcoord import _cluster, _ptrace_permission
from profcoord._profile import warning_that
from profcoord._ptrace_permission.sitecustomize import PR_SET_PTRACER

AGENT_WAIT_SECONDS = 120


def _make_permit_ptrace(key: str) -> Callable[..., None]:
    """The function is pickled whole, so it works where this package is absent."""
    attach, prefix = _cluster.make_attach(), _cluster.attach_socket_name(key, "")
    driver_node = ray.get_runtime_context().get_node_id()

    def await_agent(socket_name: str) -> None:
        deadline = time.monotonic() + AGENT_WAIT_SECONDS
        with contextlib.suppress(OSError):
            while time.monotonic() < deadline:
                agent = attach(socket_name, os.getpid())
                if agent:
                    ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_ulong(agent))
                    attach(socket_name, os.getpid())  # so that it tries again now
                    return
                time.sleep(0.1)

    def permit_ptrace(*_actor: object) -> None:
        node = ray.get_runtime_context().get_node_id()
        socket_name = prefix + ("driver" if node == driver_node else node)
        threading.Thread(
            target=await_agent, args=[socket_name], name="profcoord", daemon=True
        ).start()

    return permit_ptrace


def _export_hook(key: str, displaced: str | None) -> str:
    permit_ptrace = _make_permit_ptrace(key)

    def hook() -> None:
        permit_ptrace()
        failure = displaced and setup_hook.load_and_execute_setup_hook(displaced)
        if failure:
            raise RuntimeError(failure)

    # Ray keeps one hook of each name.
    hook.__name__ = hook.__qualname__ = f"profcoord_{key}_{hash(displaced)}"
    exported = setup_hook.export_setup_func_callable({}, hook, ray._private.worker.global_worker)
    return str(exported["env_vars"][HOOK])


def _wrap_submissions(key: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    submit_task, create_actor = RemoteFunction._remote, ActorClass._remote

    @functools.lru_cache(maxsize=None)
    def hook_for(_job: object, displaced: str | None) -> str:
        of_job = ray.get_runtime_context().runtime_env.get("env_vars", {}).get(HOOK)
        return _export_hook(key, displaced or of_job)

    def hooked(environment: Any) -> str:
        """As JSON, by which the dearer forms are remembered."""
        ray._private.auto_init_hook.auto_init_ray()
        variables = (environment or {}).get("env_vars", {})
        job = ray._private.worker.global_worker.current_cluster_and_job
        hook = hook_for(job, variables.get(HOOK))
        return json.dumps({**(environment or {}), "env_vars": {**variables, HOOK: hook}})

    @functools.lru_cache(maxsize=256)
    def serialized(environment: str) -> Any:
        return get_runtime_env_info(RuntimeEnv.deserialize(environment), serialize=True)

    def submit(function: Any, *arguments: Any, **options: Any) -> Any:
        if options.get("name") != "profcoord":
            with warning_that("cannot read this task"):
                environment = hooked(options.get("runtime_env"))
                options["serialized_runtime_env_info"] = serialized(environment)
        return submit_task(function, *arguments, **options)

    def create(actor_class: Any, *arguments: Any, **options: Any) -> Any:
        with warning_that("cannot read this actor"):
            options["runtime_env"] = RuntimeEnv.deserialize(hooked(options.get("runtime_env")))
        return create_actor(actor_class, *arguments, **options)

    return submit, create


@contextlib.contextmanager
def workers_permitting_ptrace(key: str) -> Iterator[None]:
    if not _ptrace_permission.is_needed():
        yield
        return
    submit, create = _wrap_submissions(key)
    for actor in gc.get_referrers(ActorHandle) if ray.is_initialized() else ():
        if isinstance(actor, ActorHandle) and not actor._ray_is_cross_language:
            with warning_that(f"cannot read {actor}"):
                call: Any = actor.__ray_call__.options(enable_task_events=False)
                call.remote(_make_permit_ptrace(key))
    with patch.object(RemoteFunction, "_remote", submit):  # noqa: SIM117
        with patch.object(ActorClass, "_remote", create):
            yield
