"""Runs clang-tidy on every C file, but not again on one that passed and has not changed since.

usage: tidy.py BUILD_FOLDER CACHE_FOLDER quick | deep

A file has changed if its flags, anything that it includes, the checks or clang-tidy have. Both
depths run every check. Most of the time goes to the analyzer, which follows fewer paths if quick.
"""

import functools
import hashlib
import json
import os
import re
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support.gpus import nvml_headers
from support.tools import ROOT

BUILD, CACHE = (Path(word).resolve() for word in sys.argv[1:3])
DEPTH = sys.argv[3]
MAX_NODES = {"quick": 20_000, "deep": 225_000}[DEPTH]  # in one function; the latter is clang's own
ANALYZER = ["-Xclang", "-analyzer-config", "-Xclang", f"max-nodes={MAX_NODES}"]
CLANG_TIDY = ["clang-tidy", "--quiet", *(f"--extra-arg={word}" for word in ANALYZER)]
TOOL = subprocess.check_output(["clang-tidy", "--version"]) + (ROOT / ".clang-tidy").read_bytes()


@functools.cache
def digest(path):
    return hashlib.sha256((BUILD / path).read_bytes()).digest()


def built_files():
    """Each with clang-tidy's arguments, the compiler's flags and what it includes."""
    listing = subprocess.check_output(["ninja", "-C", BUILD, "-t", "deps"], text=True)
    records = (record.split("\n    ") for record in listing.strip().split("\n\n"))
    includes = {title.split(": ")[0]: paths for title, *paths in records}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        if not entry["file"].startswith(str(BUILD)):
            paths = includes[re.search(r" -o (\S+)", entry["command"])[1]]
            yield [entry["file"], "-p", BUILD], entry["command"], paths


def other_files():
    """These are built against Python's own headers, by the tests."""
    flags = ["-D_GNU_SOURCE", "-DVERSION=0", "-DFORBIDDEN=0"]
    flags += ["-isystem", sysconfig.get_path("include"), "-isystem", str(nvml_headers())]
    for file in [*ROOT.glob("tests/targets/*.c"), *ROOT.glob("agent/cpython/layouts/*.c")]:
        rule = subprocess.check_output(["cc", "-M", *flags, file], text=True)
        yield [file, "--", *flags], " ".join(flags), re.findall(r" (/\S+)", rule)


def check(arguments, flags, paths):
    flags = flags.replace(str(ROOT), "")  # so that another checkout shares the results
    mark = CACHE / hashlib.sha256(TOOL + flags.encode() + b"".join(map(digest, paths))).hexdigest()
    if mark.exists() and mark.read_text() in (DEPTH, "deep"):
        return True
    result = subprocess.run([*CLANG_TIDY, *arguments], capture_output=True, text=True)
    if result.returncode:
        print(result.stdout or result.stderr, flush=True)
    else:
        mark.write_text(DEPTH)
    return not result.returncode


def main():
    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(check, *zip(*built_files(), *other_files())))
    print(f"clang-tidy passes {sum(results)} of {len(results)} files")
    return not all(results)


if __name__ == "__main__":
    sys.exit(main())
