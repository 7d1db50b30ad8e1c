"""Where the programs, interpreters and targets are."""

import functools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TARGETS = ROOT / "tests" / "targets"
FIXTURES = ROOT / "tests" / "fixtures"
BIN = Path(os.environ.get("TEST_BIN", ROOT / "build-sanitize" / "bin"))
IS_SANITIZED = "sanitize" in BIN.parent.name
SANITIZER_VARIABLES = ["ASAN_OPTIONS", "UBSAN_OPTIONS"]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "profcoord"
SPEEDSCOPE = CACHE / "node/node_modules/speedscope/dist/release"
SYSTEM_PYTHON = "/usr/bin/python3"
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
VERSIONS = ["3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15"]
# One of each way that frames are laid out.
LAYOUT_VERSIONS = ["3.9", "3.11", "3.12", "3.14", "3.14t"]
USUAL_VERSION = "3.14"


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


@functools.cache
def _compile_once(compiler, python, source, *flags):
    include = config(python, "get_path('include')")
    command = [compiler, "-O2", "-Wall", "-Wextra", "-Werror", TARGETS / source]
    for folder in ["", "/internal", "/internal/mimalloc"]:
        command += ["-isystem", include + folder]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([*command, "-o", f"{folder}/output", *flags], check=True)
        return Path(folder, "output").read_bytes()


def compile_c(python, source, output, *flags, compiler="cc"):
    """Builds a file of tests/targets against an interpreter's headers."""
    Path(output).unlink(missing_ok=True)  # a process may have it mapped
    Path(output).write_bytes(_compile_once(compiler, python, source, *flags))
    Path(output).chmod(0o755)
    return str(output)


def forbidding(call, folder):
    """The start of a command line under which a system call is refused."""
    return [compile_c(sys.executable, "forbid.c", folder / "jail", f"-DFORBIDDEN=SYS_{call}")]


def pinned(*indexes):
    """The start of a command line that keeps it to these of our cores."""
    cores = sorted(os.sched_getaffinity(0))
    return ["taskset", "-c", ",".join(str(cores[index % len(cores)]) for index in indexes)]


def wait_for(condition, what, seconds=60):
    """Returns the first true result. A long wait asks less often."""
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
