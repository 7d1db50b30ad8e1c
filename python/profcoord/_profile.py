"""A profile that the job itself has started. A profiler's failure is logged, and never raised: a
job may have turned its warnings into errors."""

from __future__ import annotations

import atexit
import logging
import os
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Callable, Iterator, Union

from profcoord._programs import PATIENCE_SECONDS, Error
from profcoord._result import Result

if TYPE_CHECKING:
    from profcoord._subprocess import Subprocess

Place = Union[str, "os.PathLike[str]", None]
START_SECONDS = 10
log = logging.getLogger("profcoord")
running: list[Profile] = []
os.register_at_fork(after_in_child=running.clear)


@contextmanager
def warning_that(consequence: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log.warning("profcoord %s: %s", consequence, str(error) or repr(error))


def choose_folder(out: Place) -> Path:
    """A cell is run again, and so is a job."""
    wanted = Path(out or time.strftime("profcoord-%Y%m%d-%H%M%S")).expanduser().absolute()
    folder, number = wanted, 1
    while folder.is_dir() and any(folder.iterdir()):
        number += 1
        folder = wanted.with_name(f"{wanted.name}-{number}")
    return folder


def finish(recorder: Subprocess, folder: Path) -> Result:
    recorder.tell_to_finish()
    if not recorder.has_ended(PATIENCE_SECONDS):
        raise Error(f"{folder} is still being written, and the job goes on")
    if not (folder / "summary.json").exists():
        raise Error(recorder.log().strip().rsplit("\n", 1)[-1])
    for line in recorder.log().split("\n"):
        if "cannot upload" in line:
            log.warning("%s", line)
    return Result.read(folder)


class Profile(Result):
    """It records until its `with` block ends, or until stop(), or until the process ends."""

    def __init__(self, start: Callable[[ExitStack], Callable[[], Result]]) -> None:
        """`start` leaves what must be undone on the stack, and returns what finishes the run."""
        super().__init__()
        with warning_that("is not recording"), ExitStack() as stack:
            self._finish = start(stack)
            self._stack = stack.pop_all()
            running.append(self)
            atexit.register(self.stop)

    def stop(self) -> Profile:
        """Returns once the run's files are written."""
        if self not in running:
            return self
        running.remove(self)
        atexit.unregister(self.stop)
        with warning_that("could not finish its run"), self._stack:
            result = self._finish()
            self.path, self.summary = result.path, result.summary
            # A shorter block can fall between two ticks.
            if not self.summary["samples"] and self.summary["seconds"] >= 1:
                log.warning("profcoord took no samples: %s", self)
        return self

    def __enter__(self) -> Profile:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return "<profcoord: recording>" if self in running else super().__repr__()
