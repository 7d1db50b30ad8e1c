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
ELF_MACHINES = {b"\x3e\0": "x86_64", b"\xb7\0": "aarch64"}


class Error(Exception):
    """A program of profcoord's failed. The text is its own."""


def _installed(name: str) -> Path | None:
    from importlib import metadata

    with contextlib.suppress(metadata.PackageNotFoundError):
        for file in metadata.files("profcoord") or []:
            is_named = file.parts[-2:] == ("bin", name) and CARRIED.name not in file.parts
            if is_named and os.access(str(file.locate()), os.X_OK):
                return Path(str(file.locate())).resolve()
    path = shutil.which(name)
    return Path(path).resolve() if path else None


def locate(name: str) -> Path:
    """The one that came with this package, whose environment need not be active."""
    path = CARRIED / "bin" / name if (CARRIED / "bin" / name).exists() else _installed(name)
    if not path:
        raise Error(f"there is no {name} on PATH; install one of profcoord's wheels")
    return path


def _built_for(program: Path) -> str | None:
    with program.open("rb") as file:
        return ELF_MACHINES.get(file.read(20)[18:])


def find(name: str) -> str:
    """To run it here."""
    if sys.platform != "linux":
        raise Error(f"{name} runs only on Linux")
    path, machine = locate(name), os.uname().machine
    if CARRIED not in path.parents or _built_for(path) == machine:
        return str(path)
    own = _installed(name)
    if not own:
        raise Error(
            f"the {name} that came with this package is for {_built_for(path)}; "
            f"install profcoord's wheel for {machine} on this machine"
        )
    return str(own)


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
