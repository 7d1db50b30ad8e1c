"""Checks how the C files use each other, from the symbols of their objects.

usage: layers.py BUILD_FOLDER

No files may define the same name or call each other in a circle, and only the query engine may read
samples from the store.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

import graphlib

from support.tools import ROOT

BUILD = Path(sys.argv[1]).resolve()
STORE_READERS = re.compile(r"coordinator/store/(reader|planner|segment|block|windows)\.c")
MAY_READ_THE_STORE = ("coordinator/store/", "coordinator/query/")


def objects():
    """Each file of the product, with its object."""
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        file = Path(entry["file"])
        if not file.is_relative_to(BUILD) and not file.is_relative_to(ROOT / "tests"):
            yield str(file.relative_to(ROOT)), BUILD / re.search(r" -o (\S+)", entry["command"])[1]


def symbols(file, option):
    command = ["nm", "--extern-only", "--just-symbols", option, file]
    return subprocess.check_output(command, text=True).split()


def main():
    files = dict(objects())
    homes = {}
    for file in files:
        for name in symbols(files[file], "--defined-only"):
            # From static libraries, the linker would take either without a word.
            if homes.setdefault(name, file) != file and name != "main":
                return f"{homes[name]} and {file} both define {name}"
    callees = {
        file: {homes[name] for name in symbols(files[file], "--undefined-only") if name in homes}
        for file in files
    }
    try:
        graphlib.TopologicalSorter(callees).prepare()
    except graphlib.CycleError as error:
        return f"these files call each other in a circle: {' <- '.join(error.args[1])}"
    for file, used in callees.items():
        if not file.startswith(MAY_READ_THE_STORE) and any(map(STORE_READERS.match, used)):
            return f"{file} reads the store; ask coordinator/query instead"
    return None


if __name__ == "__main__":
    sys.exit(main())
