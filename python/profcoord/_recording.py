"""Profiling from within the job. A profiler's failure is logged, and never raised: a job may have
turned its warnings into errors."""

from __future__ import annotations

import json
import logging
import os
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Iterator

from profcoord import _programs
from profcoord._programs import Error
from profcoord._result import Result

START_SECONDS = 10
STOP_SECONDS = 300
log = logging.getLogger("profcoord")


def choose_folder(out: str | os.PathLike[str] | None) -> Path:
    """A cell is run again, and so is a job."""
    wanted = Path(out or time.strftime("profcoord-%Y%m%d-%H%M%S")).expanduser().absolute()
    folder, number = wanted, 1
    while (folder / "recording.sqlite").exists():
        number += 1
        folder = wanted.with_name(f"{wanted.name}-{number}")
    return folder


@contextmanager
def recording(result: Result, folder: Path, options: dict[str, Any]) -> Iterator[None]:
    from profcoord._companion import Companion
    from profcoord._consent import consenting

    words = _programs.flags({**options, "pid": os.getpid(), "out": folder})
    recorder = Companion([_programs.find("profctl"), "record", *words])
    with ExitStack() as stack:
        stack.callback(recorder.close)
        stack.enter_context(consenting(recorder.pid))
        recorder.wait_for("profctl: recording", START_SECONDS)
        yield
        if not recorder.is_ours:
            return
        recorder.tell_to_finish()
        if not recorder.has_ended(STOP_SECONDS):
            raise Error(f"{folder} is still being written, and the job goes on")
        if not (folder / "summary.json").exists():
            raise Error(recorder.log().strip().rsplit("\n", 1)[-1])
        vars(result).update(vars(Result.read(folder)))
        for line in recorder.log().split("\n"):
            if "cannot upload" in line:
                log.warning("%s", line)


@contextmanager
def profile(out: str | os.PathLike[str] | None = None, **options: Any) -> Iterator[Result]:
    """Records this process and its children. The options are those of `profctl record`.

    >>> with profcoord.profile("run/", rate=200) as result:
    ...     train()
    >>> result.findings
    """
    result, stack = Result(), ExitStack()
    try:
        stack.enter_context(recording(result, choose_folder(out), options))
    except Exception as error:
        log.warning("profcoord is not recording: %s", error)
    try:
        yield result
    finally:
        try:
            stack.close()
        except Exception as error:
            log.warning("profcoord could not finish its run: %s", error)


def stop(coordinator: str | None = None, **options: Any) -> Result:
    """Ends a coordinator's run, as `profctl stop` does, and with its options, such as `fetch`."""
    try:
        words = _programs.flags({"coordinator": coordinator, **options})
        command = [_programs.find("profctl"), "stop", "--json", *words]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=STOP_SECONDS)
        if done.returncode:
            log.warning("%s", done.stderr.strip())
        summary = json.loads(done.stdout or "{}")
        folder = Path(options.get("fetch") or summary.get("path", "")).absolute()
        if summary and (folder / "summary.json").exists():
            here = Result.read(folder)
            if here.summary["run"] == summary["run"]:
                return Result(folder, summary)
        return Result(None, summary)
    except Exception as error:
        log.warning("profcoord could not stop the run: %s", error)
        return Result()
