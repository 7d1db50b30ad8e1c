"""A plugin: a sanitizer's report fails the test, whoever started the program that made it."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from support.tools import SANITIZER_VARIABLES

_folder = pytest.StashKey[Path]()


def take_reports(config):
    files = list(config.stash[_folder].iterdir())
    reports = [f"{file.name}:\n{file.read_text(errors='replace')}" for file in files]
    for file in files:
        file.unlink()
    return reports


def pytest_configure(config):
    folder = config.stash[_folder] = Path(tempfile.mkdtemp(prefix="sanitizers-"))
    config.add_cleanup(lambda: shutil.rmtree(folder))
    folder.chmod(0o777)  # some programs run as other users
    options = f"log_path={folder}/report:log_exe_name=1:print_stacktrace=1"
    os.environ.update(
        dict.fromkeys(SANITIZER_VARIABLES, f"{options}:handle_abort=1:handle_sigill=1")
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item):
    """After that of every fixture that ends with this test."""
    try:
        return (yield)
    finally:
        if reports := take_reports(item.config):
            pytest.fail("\n".join(reports), pytrace=False)
