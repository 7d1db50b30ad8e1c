"""Finds and runs profcoord's programs."""

from __future__ import annotations

import contextlib
import os
import shutil
import sys
from typing import Any, Mapping

INCOMPLETE = 3  # the exit status


class Error(Exception):
    """A program of profcoord's failed. The text is its own."""


def find(name: str) -> str:
    """The one that was installed with this package, whose environment need not be active."""
    from importlib import metadata

    with contextlib.suppress(metadata.PackageNotFoundError):
        for file in metadata.files("profcoord") or []:
            if file.parts[-2:] == ("bin", name) and os.access(str(file.locate()), os.X_OK):
                return os.path.normpath(str(file.locate()))
    path = shutil.which(name)
    if path:
        return path
    if sys.platform != "linux":
        raise Error(f"{name} runs only on Linux")
    raise Error(f"there is no {name} on PATH; install profcoord's wheel for Linux")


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
