"""Under Yama, only a process's ancestors may read it, unless it names another."""

from __future__ import annotations

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from profcoord import _programs

SCOPE = Path("/proc/sys/kernel/yama/ptrace_scope")


def is_needed() -> bool:
    """Whether an agent that is no ancestor of a process of ours would be kept out."""
    if not SCOPE.exists() or SCOPE.read_text().strip() != "1":
        return False
    check = [_programs.find("profagent"), "--check"]
    return subprocess.run(check, capture_output=True).returncode != 0


@contextmanager
def permitting_ptrace(reader: int) -> Iterator[None]:
    """Lets that process and its descendants read this one, and the Pythons that it starts."""
    if not is_needed():
        yield
        return
    from profcoord._ptrace_permission.sitecustomize import permit_ptrace

    here = os.path.dirname(__file__)
    os.environ["PROFCOORD_PTRACER"] = str(reader)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [here, os.getenv("PYTHONPATH")]))
    permit_ptrace()  # It lapses when the reader ends.
    try:
        yield
    finally:
        os.environ.pop("PROFCOORD_PTRACER", None)
        rest = [part for part in os.environ.pop("PYTHONPATH", "").split(os.pathsep) if part != here]
        if any(rest):
            os.environ["PYTHONPATH"] = os.pathsep.join(rest)
