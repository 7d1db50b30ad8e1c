"""Where the programs, interpreters and targets are."""

import contextlib
import functools
import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TARGETS = ROOT / "tests" / "targets"
BIN = Path(os.environ.get("TEST_BIN", ROOT / "build" / "bin"))
IS_SANITIZED = "sanitize" in BIN.parent.name
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "profcoord"
SPEEDSCOPE = CACHE / "node/node_modules/speedscope/dist/release"
SYSTEM_PYTHON = "/usr/bin/python3"
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
VERSIONS = ["3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15"]
# One of each way that frames are laid out.
QUICK_VERSIONS = ["3.9", "3.11", "3.12", "3.14", "3.14t"]


def find_python(version):
    """The interpreter that tests/run.sh installed, or else one at hand, or None."""
    installed = CACHE / "pythons" / version / "bin" / "python"
    if installed.exists():
        return str(installed)
    return sys.executable if version == "{}.{}".format(*sys.version_info) else None


@functools.cache
def config(python, expression):
    code = f"import sysconfig; print(sysconfig.{expression})"
    return subprocess.check_output([python, "-c", code], text=True).strip()


def compile_c(python, source, output, *flags):
    """Builds a file of tests/targets against an interpreter's headers."""
    include = config(python, "get_path('include')")
    command = ["cc", "-O2", "-Wall", "-Wextra", "-Werror", TARGETS / source, "-o", output]
    for folder in ["", "/internal", "/internal/mimalloc"]:
        command += ["-isystem", include + folder]
    subprocess.run([*command, *flags], check=True)
    return str(output)


def forbidding(call, folder):
    """The start of a command line under which a system call is refused."""
    return [compile_c(sys.executable, "forbid.c", folder / "jail", f"-DFORBIDDEN=SYS_{call}")]


def pinned(*indexes):
    """The start of a command line that keeps it to these of our cores."""
    cores = sorted(os.sched_getaffinity(0))
    return ["taskset", "-c", ",".join(str(cores[index % len(cores)]) for index in indexes)]


def wait_for(condition, what, seconds=30):
    """Returns the first true result. Asking often starts a program, so a long wait asks less."""
    start = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - start
        assert waited < seconds, f"gave up waiting for {what}"
        time.sleep(min(0.02 + waited / 5, 0.3))
    return result


def line_of(script, mark):
    """The number of the line that a target marks with `# at MARK`."""
    lines = (TARGETS / script).read_text().split("\n")
    return 1 + next(i for i, line in enumerate(lines) if line.endswith(f"# at {mark}"))


def within_tries(check, tries=5):
    """For statistics: a machine that stalls spoils one measurement, and a bias spoils them all."""
    for attempt in range(tries - 1):
        with contextlib.suppress(AssertionError):
            return check(attempt)
    return check(tries - 1)
