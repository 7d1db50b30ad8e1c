"""The table of CPython's layouts, against the headers for each architecture."""

import re
import runpy
import shutil
import subprocess
import sys

import pytest

from support.arm64 import ARM64_VERSIONS, arm64_python
from support.needs import need, need_python
from support.tools import ROOT, VERSIONS

FOLDER = ROOT / "agent/cpython/layouts"
pytestmark = pytest.mark.full


@pytest.fixture(autouse=True)
def compilers():
    for machine in ["x86_64", "aarch64"]:
        need(shutil.which(f"{machine}-linux-gnu-gcc"), f"a compiler for {machine}")


def test_the_table_is_what_the_headers_give():
    command = [sys.executable, FOLDER / "generate.py", *map(need_python, VERSIONS)]
    assert subprocess.check_output(command, text=True) == (FOLDER / "table.inc").read_text()


@pytest.mark.parametrize("release", ARM64_VERSIONS)
def test_the_headers_of_a_build_for_arm64_agree(release):
    """The table is from this machine's builds, whose pyconfig.h is another."""
    include = arm64_python(release).parents[1] / f"include/python{release}"
    measure = runpy.run_path(FOLDER / "generate.py")["measure"]
    measured = measure(str(include), release.endswith("t"), "aarch64")
    entry = (FOLDER / "table.inc").read_text().split(f"{{ // {release}\n")[1].split("{ //")[0]
    listed = dict(re.findall(r"\.(\w+) = (?:BY_MACHINE\(\d+, )?(-?\d+)", entry))
    # Those that the interpreter publishes move between patch releases, and are read from it.
    fixed = [name for name in measured if ":" not in name and f"published:{name}" not in measured]
    assert len(fixed) > 80
    assert {name: listed.get(name) for name in fixed} == {name: measured[name] for name in fixed}
