"""profcoord from Python: recording a job, exact spans for its timeline, and its runs as tables."""

from __future__ import annotations

import importlib
import os
from types import ModuleType
from typing import TYPE_CHECKING, Sequence

from profcoord._profile import Profile
from profcoord._programs import Error
from profcoord._recording import profile, stop
from profcoord._result import Result
from profcoord._span import span

if TYPE_CHECKING:
    from profcoord._tables import Run

__all__ = ["Error", "Profile", "Result", "load", "profile", "span", "stop"]


def load(
    run: str | os.PathLike[str],
    *,
    node: str | Sequence[str] | None = None,
    pid: int | Sequence[int] | None = None,
    label: str | Sequence[str] | None = None,
    task: str | None = None,
    state: str | None = None,
    start: float | str | None = None,
    end: float | str | None = None,
) -> Run:
    """Opens a run, live or finished, with profctl's selectors. It needs pyarrow.

    >>> profcoord.load("run/", task="parse*").samples().read_pandas()
    """
    from profcoord._tables import Run

    if not os.path.exists(run):
        raise FileNotFoundError(f"there is no run at {run}")
    selectors = {"node": node, "pid": pid, "label": label, "task": task, "state": state}
    return Run(run, {**selectors, "from": start, "to": end})


def __getattr__(name: str) -> ModuleType:
    """`profcoord.ray` needs no import of its own, and costs nothing until it is used."""
    if name not in ("dask", "metaflow", "ray", "sacred"):
        raise AttributeError(f"module 'profcoord' has no attribute {name!r}")
    return importlib.import_module(f"profcoord.{name}")
