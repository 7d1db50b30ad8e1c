"""report.html and `profctl view`, by clicking: getting about, selecting and searching."""

import json
import re
import shutil
import sys

import pytest
from playwright.sync_api import expect

from support.browser import (
    drag,
    open_saved,
    open_served,
    press,
    read_table,
    seconds_of,
    settle,
    total,
    type_key,
)
from support.runs import Run, generate, generate_training, profctl
from support.tools import FIXTURES, line_of

approx = pytest.approx


@pytest.fixture
def dask_run(recorded):
    return recorded("slow task")


def test_a_newcomer_gets_from_the_slow_task_to_its_line_and_back(dask_run, page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    open_saved(page, dask_run)
    expect(page.locator(".straggler .picture")).to_contain_text("8 runs of crunch")
    press(page, "Show")
    expect(page.locator("#chips")).to_contain_text("task crunch-5")
    expect(page.locator("#panel tr.chosen")).to_be_in_viewport(ratio=0.5)
    cells = page.locator("#panel tr.chosen td:visible").all_inner_texts()
    assert cells[-2] == str(line_of("straggler.py", "crunch")) and "# at crunch" in cells[-1]
    assert re.fullmatch(r"1\.\d\d s", cells[0])
    shown = page.url

    type_key(page, "Escape")
    expect(page.locator(".straggler")).to_be_in_viewport(ratio=1)
    expect(page.locator("#chips")).to_be_empty()
    type_key(page, "2")
    expect(page.locator("#panel table")).to_be_in_viewport()
    page.goto(shown)
    page.reload()
    expect(page.locator("#panel tr.chosen")).to_contain_text("# at crunch")
    assert all(url.startswith(("file:", "data:", "about:")) for url in requests)


def test_the_reports_link_leads_to_the_finding(dask_run, page):
    profctl("export", dask_run.folder, "-o", dask_run.folder / "report.html")
    printed = profctl("report", dask_run.folder).stdout
    page.goto(re.search(r"straggler: (?:.*\n)+? +(file:.*)", printed)[1])
    expect(page.locator("#chips")).to_contain_text("task crunch-5")
    assert total(page) == approx(1.5, abs=0.15)


def test_each_selection_filters_the_rest_as_profctl_does(dask_run, page, show):
    def seconds(state):
        return dask_run.report("--quick", "--state", state, *selectors)["seconds"]

    show(dask_run)
    press(page, "Wall time")
    start, end = drag(page, 0.5, 0.8)
    selectors = ["--from", start, "--to", end]
    assert total(page) == approx(seconds("all"), abs=0.002)
    expect(page.locator(".figures")).to_contain_text("100%of their time covered")
    expect(page.locator("#scope")).to_contain_text("of the whole run")
    worker = page.locator(".lane.process button", has_text="dask-worker").first
    selectors += ["--pid", worker.inner_text().split()[-1]]
    worker.click()
    for name, state in [("CPU", "running"), ("GIL wait", "gil-wait")]:
        press(page, name)
        assert total(page) == approx(seconds(state), abs=0.002)
    type_key(page, "Escape")
    page.locator("#overview button", has_text=re.compile("^load")).first.click()
    press(page, "Memory growth")
    rows = dask_run.report("--task", "load", "--metric", "memory")["rows"]
    assert total(page) * 1024 == sum(row["self_growth_bytes"] for row in rows) > 0


def test_jobs_ranks_and_labels_filter_as_profctl_does(lab, page, show):
    run = generate_training(lab.folder / "run", nodes=2, seconds=2, slow_rank=0, other_nodes=1)
    show(run, "metric=wall")
    for name, value in [("Job", "eval[1]"), ("Rank", "1"), ("Label", "rank=9")]:
        page.get_by_label(name, exact=True).select_option(value)
        settle(page)
        expect(page.locator("#chips")).to_contain_text(value)
        report = run.report("--quick", "--state", "all", f"--{name.lower()}", value)
        assert total(page) == approx(report["seconds"], abs=0.002) and 0 < total(page) < 20
        type_key(page, "Escape")


def test_a_time_with_no_end_has_a_chip_and_can_be_picked_by_the_clock(dask_run, page):
    open_saved(page, dask_run, "from=1")
    expect(page.locator("#chips")).to_have_text("✕ 1 s to the end")
    page.get_by_text("Time", exact=True).first.click()
    press(page, "Clock times")
    start = page.get_by_label("From", exact=True).input_value()
    expect(page.locator("#chips")).to_contain_text(start[11:])
    page.get_by_label("From", exact=True).fill("2020-01-01T00:00")
    settle(page)
    assert "from=0.000" in page.url


def test_a_served_page_finds_the_causes_of_a_selection(dask_run, page, lab):
    open_served(page, lab, dask_run, "from=0&to=0.8")
    expect(page.locator(".straggler")).to_be_visible()
    press(page, "Find those of the selection")
    expect(page.locator("#scope")).to_contain_text("of the selection")
    expect(page.locator(".straggler")).to_have_count(0)


def test_each_box_is_as_wide_as_its_functions_share(dask_run, page):
    open_saved(page, dask_run)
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


def test_the_flame_graph_inverts_and_zooms(dask_run, page):
    open_saved(page, dask_run, "task=crunch")
    box = page.locator(".flame button", has_text=re.compile("^crunch$"))
    assert box.evaluate("(box) => box.offsetTop") == 20
    press(page, "Framework callers")
    assert box.evaluate("(box) => box.offsetTop") > 80
    press(page, "Inverted")
    assert page.locator(".flame button").nth(1).inner_text() == "crunch"
    type_key(page, "Escape")
    box.first.click()
    settle(page)
    whole = page.locator(".flame").bounding_box()["width"]
    assert box.first.bounding_box()["width"] == approx(whole, abs=1)


def test_a_search_is_for_functions_hidden_or_not_and_escape_ends_it(dask_run, page):
    rows = dask_run.report("--quick", "--plumbing")["rows"]
    open_saved(page, dask_run)
    type_key(page, "/")
    for search, name in [(" CRUNCH", "crunch"), ("_run_task_simple", "_run_task_simple")]:
        page.get_by_role("searchbox").fill(search)
        settle(page)
        seconds = sum(row["total_seconds"] for row in rows if row["name"] == name)
        assert total(page, "matched") == approx(seconds, abs=0.002) and seconds > 1
        expect(page.locator(".flame .match").first).to_have_text(name)
    for search, matches in [("targets", False), ("targets/", True), ("straggler.py", True)]:
        page.get_by_role("searchbox").fill(search)
        settle(page)
        assert bool(total(page, "matched")) == matches
    type_key(page, "Escape")
    expect(page.locator("#total")).not_to_contain_text("matches")
    assert "search" not in page.url and not page.get_by_role("searchbox").input_value()


def test_the_functions_are_those_of_the_report(dask_run, page, show):
    show(dask_run, "tab=functions")
    for flags in [[], ["--plumbing"]]:
        shown = read_table(page.locator("#panel .table"))
        for row in dask_run.report("--quick", *flags)["rows"][:12]:
            file = "/".join(row.get("file", "").split("/")[-2:])
            if "plumbing]" not in row["name"] and len(row["name"]) <= 40:
                figures = [
                    (seconds_of(each["Self"]), seconds_of(each["Total"]))
                    for each in shown
                    if (each["Function"], each["File"]) == (row["name"], file)
                ]
                assert approx((row["self_seconds"], row["total_seconds"]), rel=0.006) in figures
        press(page, "Framework callers")
    press(page, "Framework callers")
    expect(page.locator("#function")).to_contain_text(
        re.compile(r"Callers of crunch\w.*# at crunch")
    )
    page.locator("#function .bars button").first.click()
    expect(page.locator("#function [data-id=Callees]")).to_contain_text("crunch")


def test_tasks_sort_and_a_slow_run_opens_beside_a_usual_one(dask_run, page, show):
    show(dask_run, "tab=tasks")
    names = page.locator("#panel tbody td:first-child")
    assert names.all_inner_texts()[:2] == ["crunch", "load"]
    press(page, "Most growth")
    assert names.first.inner_text() == "load"
    press(page, "Each run")
    assert names.first.inner_text() == "crunch-5" and names.count() >= 16
    press(page, "Time ↓")
    assert names.last.inner_text() == "crunch-5"
    press(page, "crunch-5")
    (row,) = dask_run.report("--by", "task", "--task", "crunch")["rows"]
    slow, usual = page.locator("#durations .beside .flame").all()
    for flame, seconds in [(slow, row["max_seconds"]), (usual, row["median_seconds"])]:
        tip = flame.locator("button").first.get_attribute("data-tip")
        assert seconds_of(tip.split("\n")[1].split(",")[0]) == approx(seconds, abs=0.015)


def test_long_keys_keep_their_index(lab, page):
    open_saved(page, generate(lab.folder / "run", nodes=1, seconds=2, rate=20), "tab=tasks&each=1")
    page.set_viewport_size({"width": 640, "height": 720})
    cells = page.locator("#panel tbody td:first-child")
    assert all(re.search(r", \d+\)$", text) for text in cells.all_inner_texts()) and cells.count()
    assert cells.evaluate_all("(all) => all.every((td) => td.scrollWidth <= td.clientWidth)")


def test_a_suspended_asyncio_task_is_one_run(lab, act, page):
    open_saved(page, lab.profile(act("suspensions")), "tab=tasks")
    rows = read_table(page.locator("#panel"))
    counts = {row["Task"]: row["Runs seen"] for row in rows}
    assert (counts["often"], counts["twin"]) == ("1", "2") and "Suspended" in rows[0]


def test_the_keyboard_zooms_to_single_samples_and_themes_differ(dask_run, page):
    open_saved(page, dask_run)
    page.get_by_role("button", name="Show").focus()
    for key in ["Enter", "1", *"++++++"]:
        type_key(page, key)
    assert total(page) < 0.03
    page.locator("#timeline").scroll_into_view_if_needed()
    lane = page.locator(".lane.detail").first.bounding_box()
    page.mouse.move(lane["x"] + 600, lane["y"] + 8)
    expect(page.locator("#tip")).to_contain_text(
        re.compile(r"crunch-5\n.*\ncrunch +\(targets/straggler.py:\d+")
    )

    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    press(page, "Light / dark")
    assert background() != light


@pytest.mark.parametrize("width", [420, 640])
def test_a_narrow_page_can_be_read_with_the_keyboard(dask_run, page, width):
    page.set_viewport_size({"width": width, "height": 720})
    open_saved(page, dask_run)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    for key in ["1", "Tab", "Tab"]:
        type_key(page, key)
    expect(page.locator("#tip")).to_contain_text(re.compile(r"^crunch\n2\.\d\d s, \d"))
    type_key(page, "3")
    code = page.locator("#panel tr.chosen td.code")
    expect(code).to_be_in_viewport()
    assert code.bounding_box()["x"] < width / 3
    type_key(page, "ArrowRight")
    page.wait_for_function("() => document.querySelector('#panel').scrollLeft > 0")
    expect(page.locator("#chips")).to_be_empty()


def test_no_text_of_the_timeline_lies_over_another(recorded, page):
    page.add_init_script(
        """const {fillText} = CanvasRenderingContext2D.prototype;
        CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
          const right = x + this.measureText(text).width;
          (window.written ??= new Map()).set(`${x} ${y}`, [text, x, right, y]);
          fillText.call(this, text, x, y);
        };"""
    )
    open_saved(page, recorded("standby and pause"), "from=0")
    texts = page.evaluate("[...written.values()]")
    gaps = [text for text in texts if text[0] == "not sampled"]
    assert gaps and any(text.startswith("CPU") for text, *_ in texts)
    for gap in gaps:
        assert [gap] == [t for t in texts if t[3] == gap[3] and t[1] < gap[2] and t[2] > gap[1]]


def test_in_a_sandboxed_frame_with_a_death_in_sight(page):
    page.set_content('<iframe sandbox="allow-scripts" style="width:1250px;height:950px"></iframe>')
    page.evaluate(
        "(text) => document.querySelector('iframe').srcdoc = text",
        Run(FIXTURES / "format-1").export("html"),
    )
    frame = page.frame_locator("iframe")
    expect(frame.locator(".notice.death")).to_contain_text("SIGKILL")
    frame.get_by_role("button", name="bravo", exact=True).click()
    expect(frame.locator(".lane.node")).to_have_count(1)
    assert frame.locator("#timeline canvas").evaluate(
        """(canvas) => new Uint32Array(canvas.getContext("2d")
            .getImageData(0, 0, canvas.width, canvas.height).data.buffer).includes(0xff005ed5)"""
    )


@pytest.mark.full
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
        open_saved(page, coordinator.run, f"tab=source&node={mark}")
        expect(page.locator("#panel tr.chosen td.code")).to_have_text(f"while True: pass  # {mark}")
        expect(page.locator("#tools")).not_to_contain_text("changed")

    coordinator.run.query("UPDATE sources SET changed = 1, git_commit = ?", "abcdef" * 7)
    open_served(page, lab, coordinator.run, "tab=source")
    expect(page.locator("#tools")).to_contain_text(
        re.compile("changed after its process.*commit abcdef")
    )
    assert json.dumps(page.locator("option").all_inner_texts()).count("work.py (as in") == 2
