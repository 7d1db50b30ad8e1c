"""`profctl view`: live runs, lost connections, large runs, and whom it answers."""

import http.client
import shutil
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from support.browser import drag, open_served, serve, total
from support.runs import Run, generate
from support.tools import FIXTURES, wait_for

approx = pytest.approx


@pytest.fixture
def live(lab, act, page):
    coordinator = lab.coordinator("--label", "team=a")
    coordinator.agent("node", act("idle").pid)
    coordinator.wait_for_ticks("node", 1)
    open_served(page, lab, coordinator.run, "metric=wall")
    expect(page.locator("#status")).to_contain_text("Live")
    return coordinator


def wait_for_more(page):
    first = total(page)
    wait_for(lambda: total(page) > first, "more samples")


@pytest.mark.full
def test_it_outlasts_a_lost_request_and_a_restart(lab, page, live):
    server, url, status = lab.started[-1], page.url, page.locator("#status")
    page.route("**/data?*", lambda route: route.abort())
    expect(status).to_contain_text("Cannot reach")
    page.unroute("**/data?*")
    expect(status).to_contain_text("Live")
    wait_for_more(page)

    server.terminate()
    expect(status).to_contain_text("Cannot reach")
    server.wait(20)
    assert url.startswith(serve(lab, live.run, "--port", str(urlsplit(url).port)))
    expect(status).to_contain_text("Live")
    wait_for_more(page)
    assert page.reload().ok
    expect(status).to_contain_text("Live")

    live.stop()
    expect(status).to_have_text("Finished.")
    wait_for(lambda: total(page) == approx(live.run.summary["samples"] / 100, abs=0.1), "the rest")


@pytest.mark.full
def test_a_refresh_leaves_the_reader_alone(page, live):
    page.locator("#picker summary").click()
    page.evaluate("window.list = document.querySelector('#filters select')")
    page.locator(".flame button").first.hover()
    wait_for_more(page)
    expect(page.locator("#tip")).to_contain_text("all")
    expect(page.locator("#picker")).to_have_attribute("open", "")
    assert page.evaluate("list.isConnected")

    page.locator("#total").select_text()
    selected, polls = page.evaluate("`${getSelection()}`"), []
    page.on("requestfinished", lambda request: polls.append(request))
    wait_for(lambda: page.title() and len(polls) > 12, "some refreshes")
    assert page.evaluate("`${getSelection()}`") == selected != ""
    first = total(page)
    page.locator("h1").click()
    wait_for(lambda: total(page) > first, "the figures that had waited")

    drag(page, 0.1, 0.3)
    live.stop()
    expect(page.locator("#status")).to_have_text("Finished.")


@pytest.mark.full
def test_it_says_since_when_a_killed_recorder_is_silent(page, live):
    live.process.kill()
    expect(page.locator("#status")).to_contain_text("No data since")


@pytest.mark.full
def test_a_large_run_has_exact_sums_and_every_sample_of_a_part(lab, page):
    run = generate(lab.folder / "run", nodes=4, seconds=150, rate=100)
    open_served(page, lab, run)
    expect(page.locator("#status")).to_contain_text("has a sample every")
    assert total(page) == approx(64 * 150, abs=0.01)
    start, end = drag(page, 0.5, 0.52)
    expect(page.locator("#status")).to_have_text("")
    assert total(page) == approx(64 * (end - start), abs=0.01)


def test_view_answers_only_its_own_address(lab):
    url = urlsplit(serve(lab, Run(shutil.copytree(FIXTURES / "format-1", lab.folder / "run"))))

    def status(path, host=url.netloc):
        connection = http.client.HTTPConnection(url.netloc, timeout=20)
        connection.request("GET", path, headers={"Host": host})
        return connection.getresponse().status

    assert url.hostname == "127.0.0.1" and len(url.path) > 32
    assert f"0100007F:{url.port:04X} " in Path("/proc/net/tcp").read_text()
    assert status(url.path) == status(url.path + "data?", "LOCALHOST:9") == 200
    for query in ["part=sums&part=timeline&from=999999999999999999&to=1", "part=runs&task=%5B*%"]:
        assert status(f"{url.path}data?{query}") == 200
    for query in ["part=all", "from=-1", "node=*", "part", "part=comparison&a-from=9&a-to=1"]:
        assert status(f"{url.path}data?{query}") == 400
    assert status(url.path + "abandon?ticket=7") == 200
    assert status("/") == status("/data?") == status(url.path[:-2] + "x/") == 403
    assert status(url.path, "localhost.example") == status(url.path, "localhost:1.example") == 403
    assert status(url.path + "../recording.sqlite") in (403, 404)
    lab.started[0].terminate()
    assert lab.started[0].wait(20) == 0
