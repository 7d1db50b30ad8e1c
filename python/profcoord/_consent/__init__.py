"""Under Yama, only a process's ancestors may read it, unless it names another."""

from __future__ import annotations

import os
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

SCOPE = Path("/proc/sys/kernel/yama/ptrace_scope")


@contextmanager
def consenting(reader: int) -> Iterator[None]:
    """Lets that process and its descendants read this one, and the Pythons that it starts."""
    if not SCOPE.exists() or SCOPE.read_text().strip() != "1":
        yield
        return
    from profcoord._consent.sitecustomize import consent

    here = os.path.dirname(__file__)
    os.environ["PROFCOORD_PTRACER"] = str(reader)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [here, os.getenv("PYTHONPATH")]))
    consent()  # It lapses when the reader ends.
    try:
        yield
    finally:
        os.environ.pop("PROFCOORD_PTRACER", None)
        rest = [part for part in os.environ.pop("PYTHONPATH", "").split(os.pathsep) if part != here]
        if any(rest):
            os.environ["PYTHONPATH"] = os.pathsep.join(rest)
