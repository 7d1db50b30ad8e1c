"""A test that lacks a tool is skipped, and says so. In CI it fails."""

import os
from pathlib import Path

import pytest

from support.tools import CACHE, config, find_python


def need(found, what):
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
    return found


def need_python(version):
    return need(
        find_python(version), f"Python {version}, which tests/run.sh installs with micromamba"
    )


def need_program(environment, name):
    path = CACHE / environment / "bin" / name
    return need(path.exists() and path, f"{name}, which tests/run.sh --full installs")


def need_built(pattern):
    found = list(CACHE.glob(f"dist/{pattern}"))
    return need(found, f"{pattern}, which tests/run.sh --full deploy builds")[0]


def need_two_cores():
    need(len(os.sched_getaffinity(0)) > 1, "two cores")


def need_root():
    with open("/proc/self/uid_map") as users:
        need(os.geteuid() == 0 and int(users.read().split()[2]) > 1, "root, to act as another user")


def need_isolation():
    need(os.getenv("TEST_ISOLATED"), "namespaces of its own, which tests/run.sh makes if it may")


def need_library(python, name):
    folder = config(python, "get_config_var('LIBDIR')")
    found = [*Path(folder).glob(name), *Path(config(python, "get_config_var('LIBPL')")).glob(name)]
    return need(found, f"{name} of {python}")[0]
