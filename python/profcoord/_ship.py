"""Takes this package and its programs to machines that lack them."""

from __future__ import annotations

import functools
import io
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Callable, Iterator

from profcoord import _programs


def files(*programs: str) -> Iterator[tuple[Path, str]]:
    """Each with its name beneath a folder of sys.path."""
    for path in sorted(_programs.PACKAGE.rglob("*.py")):
        yield path, str(path.relative_to(_programs.PACKAGE.parent))
    paths = [_programs.locate(name) for name in programs]
    # Only a portable build has libraries of its own.
    libraries = sorted(paths[0].parent.parent.glob("lib/profcoord/*"))
    if libraries and programs == ("profagent",):
        needed = subprocess.check_output(["ldd", paths[0]], text=True).split()
        libraries = [path for path in libraries if path.name in needed]
    yield from ((path, f"profcoord/_linux/bin/{path.name}") for path in paths)
    yield from ((path, f"profcoord/_linux/lib/profcoord/{path.name}") for path in libraries)


@functools.lru_cache(maxsize=None)
def make_unpacker() -> Callable[[str], None]:
    """The function is pickled whole, with the package and the agent in it. Unless the package is
    installed, it unpacks them beneath a folder, and they can then be imported."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
        for path, name in files("profagent"):
            archive.add(path.resolve(), name)
    parcel = packed.getvalue()

    def unpack(scratch: str) -> None:
        from importlib.util import find_spec

        # A run's folder of that name would pass for a package.
        found = find_spec("profcoord")
        if found and found.origin:
            return
        folder = tempfile.mkdtemp(prefix="profcoord-", dir=scratch)
        with tarfile.open(fileobj=io.BytesIO(parcel)) as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(folder)
        sys.path.append(folder)

    return unpack
