"""Debian's Chromium, through Playwright, and the ways in which tests use the page."""

import contextlib
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from support.needs import need
from support.runs import profctl
from support.tools import BIN

expect.set_options(timeout=20_000)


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


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(viewport={"width": 1280, "height": 720}), []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors


def settle(page):
    """Until it has drawn all that it asked for."""
    page.wait_for_selector("body[aria-busy=false]", timeout=120_000)


def open_saved(page, run, view=""):
    path = run.folder / "page.html"
    if not path.exists():
        profctl("export", run.folder, "-o", path)
    page.goto("about:blank")
    page.goto(f"{path.as_uri()}#{view}")
    settle(page)


def open_served(page, lab, run, view="", *options):
    page.goto(f"{serve(lab, run, *options)}#{view}")
    settle(page)


@pytest.fixture(params=["saved", pytest.param("served", marks=pytest.mark.full)])
def show(request, page, lab):
    """Opens a run in each of the two ways."""
    if request.param == "saved":
        return lambda run, view="": open_saved(page, run, view)
    return lambda run, view="": open_served(page, lab, run, view)


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).first.click()
    settle(page)


def type_key(page, key):
    page.keyboard.press(key)
    settle(page)


def total(page, what="amount"):
    return float(page.get_attribute("#total", f"data-{what}"))


def drag(page, start, end):
    """Over shares of the timeline's width. Returns the seconds that are then selected."""
    canvas = page.locator("#timeline canvas")
    canvas.scroll_into_view_if_needed()
    box = canvas.bounding_box()
    page.mouse.move(box["x"] + box["width"] * start, box["y"] + 10)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * end, box["y"] + 10)
    page.mouse.up()
    settle(page)
    return tuple(map(float, re.search(r"from=([\d.]+)&to=([\d.]+)", page.url).groups()))


def read_table(locator):
    headings = [text.strip(" ↑↓") for text in locator.locator("th").all_inner_texts()]
    lines = locator.locator("tbody tr").all_inner_texts()
    return [dict(zip(headings, line.split("\t"))) for line in lines]


def seconds_of(text):
    """As the page writes them."""
    number, _, unit = text.replace("−", "-").partition(" ")
    return float(number or 0) * {"ms": 1e-3, "min": 60}.get(unit, 1)
