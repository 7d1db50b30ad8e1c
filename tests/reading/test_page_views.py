"""What the page draws of findings, training, memory and comparisons."""

import json
import re

import pytest
from playwright.sync_api import expect

from support.browser import (
    drag,
    open_saved,
    open_served,
    press,
    read_table,
    seconds_of,
    serve,
    settle,
)
from support.firefox import firefox
from support.runs import generate_training, profctl

approx = pytest.approx


@pytest.mark.parametrize(
    ("name", "kind", "picture"),
    [
        ("training slow rank", "straggler", r"A mean step of each rank.*rank 1waits \d\.\d+ ms"),
        ("training stalls", "stall", "Step time"),
        ("training mismatch", "hang", r"Ranks 0, 1 in barrier.*barrier \(.*Rank 2 in backward"),
        ("training deadlock", "hang", r"buyer of pid.*transfer \(.*seller of pid"),
        ("keeps then spin", "memory", r"Resident memory of .*MiB"),
        ("corpus freight_quotes", "row-wise", r"freight_quotes.py.*apply\("),
        ("dask, threaded worker", "gil", "Threads in the job's own work.*GIL wait"),
    ],
)
def test_it_opens_on_the_finding_and_its_picture(recorded, page, name, kind, picture):
    open_saved(page, recorded(name))
    first = page.locator("#findings article").first
    expect(first).to_have_class(re.compile(kind))
    expect(first.locator(".picture")).to_be_in_viewport(ratio=1)
    expect(first.locator(".picture")).to_contain_text(re.compile(picture, re.DOTALL))
    expect(page.locator("#healthy")).to_have_count(0)


def test_a_healthy_run_says_so(recorded, page):
    open_saved(page, recorded("training healthy"))
    expect(page.locator("#healthy")).to_have_text("No problem was found.")


def test_steps_are_those_of_profctl_and_one_opens_across_ranks(recorded, page, show):
    run = recorded("training stalls")
    steps = json.loads(profctl("steps", run.folder, "--json").stdout)
    show(run)
    press(page, "Training", "tab")
    shown = read_table(page.locator("[data-id=Ranks]"))
    assert [(int(row["Steps"]), seconds_of(row["Median"])) for row in shown] == [
        (rank["steps"], approx(rank["median_seconds"], rel=0.006)) for rank in steps["ranks"]
    ]
    slow = next(step for step in steps["slowest"] if step.get("function") == "write_out")
    press(page, f"Step {slow['step']}")
    expect(page.locator("#step")).to_be_in_viewport()
    lanes = page.locator(".step-lane").all_inner_texts()
    assert "write_out" in lanes[slow["rank"]] and "write_out" not in lanes[1 - slow["rank"]]


@pytest.mark.parametrize("nodes", [2, pytest.param(125, marks=pytest.mark.full)])
def test_the_slow_rank_stands_out_of_the_heat_map(lab, page, show, nodes):
    ranks, slow = 8 * nodes, 5 * nodes + 1
    show(generate_training(lab.folder / "run", nodes, 8, slow), "tab=training")
    canvas = page.locator(".heat canvas")
    canvas.scroll_into_view_if_needed()
    box = canvas.bounding_box()
    strong = canvas.evaluate(
        """(canvas) => canvas.getContext("2d").getImageData(canvas.width - 5, 0, 1, canvas.height)
            .data.reduce((ys, byte, i) => i % 4 == 3 && byte > 200 ? [...ys, i >> 2] : ys, [])"""
    )
    assert 3 <= len(strong) <= 22 and box["height"] <= 360
    assert strong[0] / box["height"] == approx(slow / ranks, abs=0.012)
    page.mouse.move(box["x"] + box["width"] - 5, box["y"] + strong[1])
    expect(page.locator("#tip")).to_contain_text(
        re.compile(rf"^rank {slow}, .*\n.*1[78]\d ms of 200 ms")
    )
    page.mouse.down()
    page.mouse.up()
    settle(page)
    lanes = page.locator(".step-lane").all_inner_texts()
    assert lanes[0].startswith(f"rank {slow}\n") and lanes[1] == "its kernels\ngemm"


def test_memory_is_that_of_profctl_heap(recorded, page, show):
    run = recorded("keeps filled cache")
    heap = json.loads(profctl("heap", run.folder, "--json").stdout)["processes"][0]
    show(run, "tab=memory")
    for title, field, key in [("Holders", "holders", "path"), ("Types", "types", "name")]:
        shown, row = read_table(page.locator(f"[data-id={title}]"))[0], heap[field][0]
        assert shown[{"path": "Path", "name": "Type"}[key]] == row[key]
        assert float(shown["Bytes"].split()[0]) == approx(row["bytes"] / 2**20, rel=0.006)
        assert float(shown["Change"].split()[0]) == approx(row["bytes_change"] / 2**20, rel=0.006)
    expect(page.locator("[data-id='Between censuses'] .plot div")).to_have_count(
        len(heap["censuses_at_seconds"])
    )


def check_comparison(page, expected):
    def colour(name):
        box = page.locator(f".flame [data-tip^='{name}\\a']").first
        return re.search(r"--(\w+)\) (\d+)%", box.get_attribute("style")).groups()

    rows = read_table(page.locator("[data-id^=Functions]"))
    shown = {row["Function"]: (row["Verdict"], seconds_of(row["Change"])) for row in rows}
    for row in expected["functions"][:5]:
        change = approx(row["change_seconds"], rel=0.006, abs=1e-5)
        assert shown[f"{row['name']} ({row['file']})"] == (row["verdict"], change)
    return colour


@pytest.mark.parametrize("way", ["diff", "view"])
def test_two_runs_are_compared_as_diff_does(recorded, page, lab, way):
    a, b = recorded("corpus freight_quotes"), recorded("corpus freight_quotes fixed")
    expected = json.loads(
        profctl("diff", a.folder, b.folder, "--json", "-o", lab.folder / "x.HTML").stdout
    )
    if way == "diff":
        page.goto((lab.folder / "x.HTML").rename(lab.folder / "x.html").as_uri())
        settle(page)
    else:
        open_served(page, lab, a, "", b.folder)
    expect(page.locator("#verdict")).to_be_in_viewport()
    expect(page.locator("#verdict")).to_contain_text(
        re.compile(f"shrank.*A {a.folder},.*B {b.folder},")
    )
    expect(page.locator(".notice.gone")).to_contain_text("row-wise")
    colour = check_comparison(page, expected)
    assert colour("shipment_price") == ("shrank", "75") and colour("typical_detour")[1] == "0"


def test_two_times_of_one_run_are_compared_as_diff_does(recorded, page, lab):
    run = recorded("slow task")
    open_served(page, lab, run, "tab=compare")
    a = drag(page, 0.3, 0.45)
    press(page, "Use the selected time as A")
    b = drag(page, 0.5, 0.9)
    times = ["--a-from", a[0], "--a-to", a[1], "--b-from", b[0], "--b-to", b[1]]
    check_comparison(page, json.loads(profctl("diff", run.folder, "--json", *times).stdout))


@pytest.mark.full
@pytest.mark.parametrize("way", ["saved", "served"])
def test_the_main_paths_in_firefox(recorded, lab, way):
    def address(name):
        run = recorded(name)
        profctl("export", run.folder, "-o", run.folder / "page.html")
        return (run.folder / "page.html").as_uri() if way == "saved" else serve(lab, run)

    with firefox(lab) as fox:
        fox.open(address("slow task"))
        assert "8 runs of crunch" in fox.text(".picture")
        fox.click(".show")
        assert "# at crunch" in fox.text("#panel tr.chosen") and fox.shows("#panel tr.chosen")
        fox.press("\ue00c")  # Escape
        assert not fox.text("#chips") and fox.shows(".straggler")
        start, end = fox.drag("#timeline canvas", 0.5, 0.8)
        report = recorded("slow task").report("--quick", "--from", start, "--to", end)
        amount = fox.run("return document.querySelector('#total').dataset.amount")
        assert float(amount) == approx(report["seconds"], abs=0.002)
        fox.press("\ue00c/crunch")
        assert re.search(r"of which 2\.\d+ s matches", fox.text("#total"))
        fox.press("\ue00c4")
        assert "Callers of crunch" in fox.text("#function")
        fox.open(address("training slow rank") + "#tab=training")
        fox.click(".heat canvas")
        assert "augment" in fox.text("#step") and fox.shows("#step")
        fox.open(address("keeps filled cache") + "#tab=memory")
        assert "Python objects" in fox.text("#panel")
