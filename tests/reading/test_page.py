"""report.html and `profctl view`, by clicking."""

import http.client
import json
import re
import shutil
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from support.browser import chromium, serve
from support.runs import Run, generate, profctl
from support.tools import FIXTURES, line_of, wait_for

FIXTURE = FIXTURES / "format-1"
approx = pytest.approx
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(viewport={"width": 1300, "height": 1000}), []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors


@pytest.fixture(scope="module")
def dask_run(recorded):
    run = recorded("slow task")
    profctl("export", run.folder, "-o", run.folder / "report.html")
    return run


def total(page):
    return float(page.get_attribute("#total", "data-amount"))


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).first.click()
    page.evaluate("new Promise((resolve) => setTimeout(resolve))")  # it draws on a timer


def place_of(locator):
    """A redraw replaces the element, which has no place between the two."""
    return wait_for(locator.bounding_box, "the element to be drawn")


def drag(page, start, end):
    box = place_of(page.locator("canvas"))
    page.mouse.move(box["x"] + box["width"] * start, box["y"] + 10)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * end, box["y"] + 10)
    page.mouse.up()
    expect(page.locator("#chips")).to_contain_text(" to ")


def test_a_newcomer_gets_from_the_slow_task_to_its_line(dask_run, page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((dask_run.folder / "report.html").as_uri())
    page.locator(".notice.straggler button").click()
    expect(page.locator("#chips")).to_contain_text("task crunch-5")
    expect(page.locator("tr.chosen")).to_be_visible()
    cells = page.locator("tr.chosen td").all_inner_texts()
    assert cells[-2] == str(line_of("straggler.py", "crunch")) and "# at crunch" in cells[-1]
    assert re.fullmatch(r"1\.\d\d s", cells[0])

    page.reload()
    expect(page.locator("tr.chosen")).to_contain_text("# at crunch")
    page.go_back()
    expect(page.locator(".flame")).to_contain_text("crunch")
    assert all(url.startswith(("file:", "data:")) for url in requests)

    link = re.search(
        r"straggler: (?:.*\n)+? +(file:.*)", profctl("report", dask_run.folder).stdout
    )[1]
    page.goto(link)
    expect(page.locator("#chips")).to_contain_text("task crunch-5")
    assert total(page) == approx(1.5, abs=0.15)


def test_each_selection_filters_the_rest_as_profctl_does(dask_run, page):
    page.goto((dask_run.folder / "report.html").as_uri())
    press(page, "Wall time")
    drag(page, 0.5, 0.8)
    start, end = re.search(r"from=([\d.]+)&to=([\d.]+)", page.url).groups()
    selectors = ["--from", start, "--to", end]
    assert total(page) == approx(dask_run.report("--state", "all", *selectors)["seconds"], abs=0.05)
    worker = page.locator(".lane.process button", has_text="dask-worker").first
    selectors += ["--pid", worker.inner_text().split()[-1]]
    worker.click()
    for name, state in [("CPU", "running"), ("GIL wait", "gil-wait")]:
        press(page, name)
        assert total(page) == approx(
            dask_run.report("--state", state, *selectors)["seconds"], abs=0.03
        )
    page.keyboard.press("Escape")
    page.locator(".rank", has_text=re.compile("^load")).first.click()
    press(page, "Memory growth")
    rows = dask_run.report("--task", "load", "--metric", "memory")["rows"]
    assert total(page) * 1024 == sum(row["self_growth_bytes"] for row in rows) > 0


def test_each_box_is_as_wide_as_its_functions_share(dask_run, page):
    page.goto((dask_run.folder / "report.html").as_uri())
    press(page, "Wall time")
    press(page, "Framework callers")
    boxes = page.locator(".flame button").evaluate_all(
        "(all) => all.map((box) => [box.ariaLabel.split('\\n')[0], parseFloat(box.style.width)])"
    )
    report = dask_run.report("--state", "all", "--plumbing")
    for name in "crunch", "Thread._bootstrap":
        seconds = sum(row["total_seconds"] for row in report["rows"] if row["name"] == name)
        width = sum(width for each, width in boxes if each == name)
        assert width == approx(100 * seconds / report["seconds"], rel=0.05) and seconds


def test_the_flame_graph_inverts_zooms_and_searches(dask_run, page):
    page.goto((dask_run.folder / "report.html").as_uri() + "#task=crunch")
    box = page.locator(".flame button", has_text=re.compile("^crunch$"))
    assert box.evaluate("(box) => box.offsetTop") == 20
    press(page, "Framework callers")
    assert box.evaluate("(box) => box.offsetTop") > 80
    press(page, "Inverted")
    assert page.locator(".flame button").nth(1).inner_text() == "crunch"
    page.keyboard.press("Escape")
    page.keyboard.press("/")
    page.keyboard.type(" CRUNCH")
    expect(page.locator("#total")).to_contain_text(re.compile(r"of which [12]\.\d+ s matches"))
    box = page.locator(".flame .match").first
    box.click()
    whole = place_of(page.locator(".flame"))["width"]
    wait_for(lambda: place_of(box)["width"] == approx(whole, abs=1), "the zoom")


def test_the_task_table_sorts(dask_run, page):
    page.goto((dask_run.folder / "report.html").as_uri())
    press(page, "Tasks", "tab")
    names = page.locator("tbody td:first-child")
    assert names.all_inner_texts()[:2] == ["crunch", "load"]
    press(page, "Most growth")
    assert names.first.inner_text() == "load"
    press(page, "Each run")
    assert names.first.inner_text() == "crunch-5" and names.count() >= 16
    press(page, "Time ↓")
    assert names.last.inner_text() == "crunch-5"


def test_a_suspended_asyncio_task_is_one_run(lab, act, page):
    run = lab.profile(act("suspensions"))
    page.goto((run.folder / "report.html").as_uri())
    press(page, "Tasks", "tab")
    headings = page.locator("th").all_inner_texts()
    lines = page.locator("tbody tr").all_inner_texts()
    rows = [dict(zip(headings, line.split("\t"))) for line in lines]
    counts = {row["Task"]: row["Runs seen"] for row in rows}
    assert (counts["often"], counts["twin"]) == ("1", "2") and "Suspended" in headings


def test_the_keyboard_zooms_to_single_samples_and_themes_differ(dask_run, page):
    page.goto((dask_run.folder / "report.html").as_uri())
    page.locator(".notice.straggler button").focus()
    page.keyboard.press("Enter")
    page.keyboard.press("1")
    for _ in range(6):
        page.keyboard.press("+")
    wait_for(lambda: total(page) < 0.03, "the zoom")
    lane, canvas = (
        place_of(page.locator(".lane.detail").first),
        place_of(page.locator("canvas")),
    )
    page.mouse.move(canvas["x"] + 300, lane["y"] + 8)
    expect(page.locator("#tip")).to_contain_text(
        re.compile(r"crunch-5\n.*\ncrunch +\(targets/straggler.py:\d+")
    )

    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    press(page, "Light / dark")
    assert background() != light


def test_in_a_sandboxed_frame_with_a_death_in_sight(page):
    page.set_content('<iframe sandbox="allow-scripts" style="width:1250px;height:950px"></iframe>')
    page.evaluate(
        "(text) => document.querySelector('iframe').srcdoc = text", Run(FIXTURE).export("html")
    )
    frame = page.frame_locator("iframe")
    expect(frame.locator(".notice.death")).to_contain_text("SIGKILL")
    frame.get_by_role("button", name="bravo", exact=True).click()
    expect(frame.locator(".lane.node")).to_have_count(1)
    assert frame.locator("canvas").evaluate(
        """(canvas) => new Uint32Array(canvas.getContext("2d")
            .getImageData(0, 0, canvas.width, canvas.height).data.buffer).includes(0xff005ed5)"""
    )


def test_view_is_live(lab, act, page):
    coordinator = lab.coordinator()
    coordinator.agent("node", act("idle").pid)
    coordinator.wait_for_ticks("node", 1)
    page.goto(serve(lab, coordinator.run) + "#metric=wall")
    expect(page.locator("#status")).to_contain_text("Live")
    first = total(page)
    wait_for(lambda: total(page) > first, "more samples")
    coordinator.stop()
    expect(page.locator("#status")).to_have_text("")
    assert total(page) == approx(coordinator.run.summary["samples"] / 100, abs=0.1)


@pytest.mark.full
def test_view_has_every_sample_of_a_part_of_a_large_run(lab, page):
    run = generate(lab.folder / "run", nodes=4, seconds=150, rate=100)
    page.goto(serve(lab, run))
    expect(page.locator("#status")).to_contain_text("Thinned")
    drag(page, 0.5, 0.52)
    expect(page.locator("#status")).to_have_text("")
    start, end = map(float, re.search(r"from=([\d.]+)&to=([\d.]+)", page.url).groups())
    assert total(page) == approx(64 * (end - start), abs=0.01)


def test_view_answers_only_its_own_address(lab):
    url = urlsplit(serve(lab, Run(shutil.copytree(FIXTURE, lab.folder / "run"))))

    def status(path, host=url.netloc):
        connection = http.client.HTTPConnection(url.netloc, timeout=20)
        connection.request("GET", path, headers={"Host": host})
        return connection.getresponse().status

    assert url.hostname == "127.0.0.1" and len(url.path) > 32
    assert f"0100007F:{url.port:04X} " in Path("/proc/net/tcp").read_text()
    assert status(url.path) == status(url.path + "data?", "LOCALHOST:9") == 200
    assert status(url.path + "data?&from=9999999999999999999&to=1&node=7") == 200
    assert status("/") == status("/data?") == status(url.path[:-2] + "x/") == 403
    assert status(url.path, "localhost.example") == status(url.path, "localhost:1.example") == 403
    assert status(url.path + "../recording.sqlite") in (403, 404)
    lab.started[0].terminate()
    assert lab.started[0].wait(20) == 0


def test_the_source_is_the_one_that_ran(lab, page):
    """Two processes run different versions of a file, which is then deleted."""
    script, coordinator = lab.folder / "job" / "work.py", lab.coordinator()
    script.parent.mkdir()
    for mark in ["old", "new"]:
        script.write_bytes(f"\ufeffprint(flush=True)\r\nwhile True: pass  # {mark}\r\n".encode())
        job = lab.start(sys.executable, script)
        assert job.stdout.readline()
        coordinator.agent(mark, job.pid)
        coordinator.wait_for_ticks(mark, 1)
    shutil.rmtree(script.parent)
    coordinator.stop()
    for mark in ["old", "new"]:
        page.goto((coordinator.run.folder / "report.html").as_uri() + f"#tab=source&node={mark}")
        expect(page.locator("tr.chosen td.code")).to_have_text(f"while True: pass  # {mark}")
        expect(page.locator("#tools")).not_to_contain_text("changed")

    coordinator.run.query("UPDATE sources SET changed = 1, git_commit = ?", "abcdef" * 7)
    page.goto(serve(lab, coordinator.run) + "#tab=source")
    expect(page.locator("#tools")).to_contain_text(
        re.compile("changed after its process.*commit abcdef")
    )
    assert json.dumps(page.locator("option").all_inner_texts()).count("work.py (as in") == 2
