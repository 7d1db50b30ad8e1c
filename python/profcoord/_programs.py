"""Finds and runs profcoord's programs."""

from __future__ import annotations

import shutil

INCOMPLETE = 3  # the exit status


class Error(Exception):
    """A program of profcoord's failed. The text is its own."""


def find(name: str) -> str:
    path = shutil.which(name)
    if not path:
        raise Error(f"there is no {name} on PATH; add profcoord's build/bin to it")
    return path
