"""Metaflow imports this whenever it is imported itself, so the work is in profcoord.metaflow."""

from __future__ import annotations

import logging
from typing import Any, Callable

from metaflow.decorators import StepDecorator

OPTIONS = [
    "rate",
    "native",
    "cpu_budget",
    "keep",
    "max_targets",
    "no_source",
    "whole_source",
    "upload",
]


def attempt(action: Callable[[Any], Any]) -> Any:
    """A step's own environment may not even have the package."""
    try:
        import profcoord.metaflow

        return action(profcoord.metaflow)
    except Exception as error:
        logging.getLogger("profcoord").warning("profcoord failed, and the step goes on: %s", error)
        return None


class ProfcoordDecorator(StepDecorator):  # type: ignore[misc]
    """Profiles a step's CPU, memory and GPU. The attributes are options of `profctl record`."""

    name = "profcoord"
    defaults = dict.fromkeys(OPTIONS)
    _step: Any = None

    def add_to_package(self) -> list[tuple[str, str]]:
        return attempt(lambda glue: glue.files_for_steps()) or []

    def task_pre_step(self, _name: str, datastore: Any, _metadata: Any, *details: Any) -> None:
        _run_id, _task_id, flow, _graph, retry_count, *_ = details
        self._step = attempt(lambda glue: glue.Step(flow, datastore, retry_count, self.attributes))

    def task_post_step(self, *_: Any) -> None:
        step, self._step = self._step, None
        if step:
            attempt(lambda _: step.finish())

    task_exception = task_post_step
