"""Finds and runs profcoord's programs."""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, Mapping

INCOMPLETE = 3  # the exit status
PATIENCE_SECONDS = 300
PACKAGE = Path(__file__).parent
CARRIED = PACKAGE / "_linux"  # in the wheel for other systems, and wherever the package was shipped


class Error(Exception):
    """A program of profcoord's failed. The text is its own."""


def locate(name: str) -> Path:
    """The one that came with this package, whose environment need not be active."""
    from importlib import metadata

    if (CARRIED / "bin" / name).exists():
        return CARRIED / "bin" / name
    with contextlib.suppress(metadata.PackageNotFoundError):
        for file in metadata.files("profcoord") or []:
            if file.parts[-2:] == ("bin", name) and os.access(str(file.locate()), os.X_OK):
                return Path(str(file.locate())).resolve()
    path = shutil.which(name)
    if not path:
        raise Error(f"there is no {name} on PATH; install one of profcoord's wheels")
    return Path(path).resolve()


def find(name: str) -> str:
    """To run it here."""
    if sys.platform != "linux":
        raise Error(f"{name} runs only on Linux")
    return str(locate(name))


def profctl(*words: object, **options: Any) -> str:
    """Returns what it prints, though that be incomplete."""
    command = [find("profctl"), *map(str, words), *flags(options)]
    done = subprocess.run(
        command, capture_output=True, encoding="utf-8", errors="replace", timeout=PATIENCE_SECONDS
    )
    if done.returncode not in (0, INCOMPLETE):
        raise Error(done.stderr.strip() or f"profctl ended with status {done.returncode}")
    return done.stdout


def flags(options: Mapping[str, Any]) -> list[str]:
    """max_targets=4 is --max-targets=4. A list repeats its flag, and a dict gives KEY=VALUE."""
    words = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if isinstance(value, Mapping):
            value = [f"{key}={each}" for key, each in value.items()]
        for each in value if isinstance(value, (list, tuple, set)) else [value]:
            if each is not None and each is not False:
                words.append(flag if each is True else f"{flag}={each}")
    return words
