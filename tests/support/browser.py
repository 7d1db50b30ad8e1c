"""Debian's Chromium, through Playwright."""

import contextlib
import shutil

from playwright.sync_api import sync_playwright

from support.needs import need
from support.tools import BIN


@contextlib.contextmanager
def chromium():
    program = need(shutil.which("chromium-headless-shell"), "Debian's chromium-headless-shell")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


def serve(lab, run, *options):
    """Starts `profctl view`, and returns its address."""
    server = lab.start(BIN / "profctl", "view", run.folder, *options)
    url = server.stdout.readline().strip()
    assert url, server.log()
    return url
