"""A program that runs beside this process, and is told to finish when this process does."""

from __future__ import annotations

import fcntl
import os
import select
import signal
import subprocess
import tempfile
import time
from typing import Mapping, Sequence

from profcoord._programs import Error

_lifelines: set[int] = set()


def _drop_lifelines() -> None:
    while _lifelines:
        os.close(_lifelines.pop())


os.register_at_fork(after_in_child=_drop_lifelines)


class Subprocess:
    """It is no child of ours, so a job that waits for its children never waits for it. It is in a
    session of its own, so Ctrl-C is for the job alone."""

    def __init__(
        self, command: Sequence[str], variables: Mapping[str, str] = {}, *, is_tied: bool = True
    ) -> None:
        """One that is not tied outlives this process, and decides for itself when to finish."""
        self._log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - it lives as long as we do
        signalled, self._lifeline = os.pipe()
        self._alive, held = os.pipe()
        _lifelines.add(self._lifeline)
        try:
            launcher = ["/bin/sh", "-c", 'exec 3<&0; "$@" & echo $!', "sh", *command]
            subprocess.call(
                launcher,
                stdin=signalled,
                stdout=held,
                stderr=self._log,
                env={**os.environ, **variables},
                start_new_session=True,
            )
            self.pid = int(os.read(self._alive, 32).split()[0])
            # The kernel signals a pipe's owner when its last writer goes, however that went.
            fcntl.fcntl(signalled, fcntl.F_SETSIG, signal.SIGTERM)
            fcntl.fcntl(signalled, fcntl.F_SETOWN, self.pid)
            fcntl.fcntl(signalled, fcntl.F_SETFL, os.O_ASYNC if is_tied else 0)
        except BaseException:
            self.close()
            raise
        finally:
            os.close(signalled)
            os.close(held)

    @property
    def is_ours(self) -> bool:
        """False in a forked child, and once it has been told to finish."""
        return self._lifeline in _lifelines

    def log(self) -> str:
        return os.pread(self._log.fileno(), 1 << 20, 0).decode(errors="replace")

    def has_ended(self, patience_seconds: float) -> bool:
        poll = select.poll()
        poll.register(self._alive, 0)  # A hang-up is always reported.
        return bool(poll.poll(patience_seconds * 1000))

    def wait_for(self, words: str, seconds: float) -> None:
        """Until its log has them."""
        deadline = time.monotonic() + seconds
        while words not in self.log():
            if self.has_ended(0.005) or time.monotonic() > deadline:
                raise Error(self.log().strip() or f"no answer in {seconds:g} s")

    def tell_to_finish(self) -> None:
        if self.is_ours:
            _lifelines.remove(self._lifeline)
            os.close(self._lifeline)

    def close(self) -> None:
        self.tell_to_finish()
        os.close(self._alive)
        self._log.close()
