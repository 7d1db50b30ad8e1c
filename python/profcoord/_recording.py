"""Profiling this process, and ending a run."""

from __future__ import annotations

import json
import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Callable

from profcoord import _programs
from profcoord._profile import (
    START_SECONDS,
    Place,
    Profile,
    choose_folder,
    finish,
    log,
    running,
    warning_that,
)
from profcoord._result import Result


def profile(out: Place = None, *, node: str | None = None, **options: Any) -> Profile:
    """Records this process and its children. The options are those of `profctl record`.

    >>> with profcoord.profile("run/", rate=200) as result:
    ...     train()
    >>> result.findings
    """

    def start(stack: ExitStack) -> Callable[[], Result]:
        from profcoord._ptrace_permission import permitting_ptrace
        from profcoord._subprocess import Subprocess

        folder = choose_folder(out)
        words = _programs.flags({**options, "pid": os.getpid(), "out": folder})
        variables = {"PROFCOORD_NODE": node} if node else {}
        recorder = Subprocess([_programs.find("profctl"), "record", *words], variables)
        stack.callback(recorder.close)
        stack.enter_context(permitting_ptrace(recorder.pid))
        recorder.wait_for("profctl: recording", START_SECONDS)
        return lambda: finish(recorder, folder)

    return Profile(start)


def stop(coordinator: str | None = None, **options: Any) -> Result:
    """Ends the profile that this process started last. If there is none, or a coordinator is named,
    ends that one's run, as `profctl stop` does, and with its options, such as `fetch`."""
    if running and not coordinator:
        return running[-1].stop()
    with warning_that("could not stop the run"):
        summary = json.loads(
            _programs.profctl("stop", "--json", coordinator=coordinator, **options)
        )
        if not summary["complete"] or "upload_error" in summary:
            log.warning("%s", summary.get("upload_error", "profcoord's run lacks some samples"))
        folder = Path(options.get("fetch") or summary["path"]).absolute()
        is_here = (folder / "summary.json").exists() and (
            Result.read(folder).summary["run"] == summary["run"]
        )
        return Result(folder if is_here else None, summary)
    return Result()
