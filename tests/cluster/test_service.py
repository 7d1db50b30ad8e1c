"""`profcoord --continuous` with real jobs: restarts, its jobs, reading from afar, and metrics."""

import json
import re
import shutil
import signal
import subprocess
import sys
import urllib.error
import urllib.request

import pytest
from playwright.sync_api import expect

from support.browser import settle
from support.link import TOKEN
from support.needs import need
from support.runs import Run, profctl
from support.tools import BIN, ROOT, wait_for

approx = pytest.approx
ODD_NAME = 'a "b" \\ <c>[1]'
SCRIPT = """
import sys, time
def {name}():
    end = time.monotonic() + float(sys.argv[1])
    while time.monotonic() < end:
        pass
def {name}_leak(kept=[]):
    while True:
        kept.append(bytearray(b"x") * (2 << 20))
        time.sleep(0.05 + len(kept) // 400)
{name}() if sys.argv[1:] else {name}_leak()
"""


class Service:
    """With one agent, which watches a shell."""

    def __init__(self, lab, *flags):
        self.lab, self.flags = lab, ["--continuous", "--metrics", "127.0.0.1:0", *flags]
        self.coordinator = lab.coordinator(*self.flags)
        self.run, self.address = self.coordinator.run, self.coordinator.address
        self.url = self.address if "://" in self.address else f"tcp://{self.address}"
        self.shell = lab.start("sh")
        self.agent = self.coordinator.agent("node", self.shell.pid)
        self.coordinator.wait_for_ticks("node", 1)

    def restart(self):
        self.coordinator = self.lab.coordinator(*self.flags, listen=self.address)
        self.lab.started.sort(key=lambda process: process is self.agent)  # it ends first

    def start_job(self, name, *arguments):
        (self.lab.folder / f"{name}.py").write_text(SCRIPT.format(name=name))
        print(sys.executable, f"{name}.py", *arguments, "; echo", file=self.shell.stdin, flush=True)

    def run_job(self, name, seconds):
        self.start_job(name, seconds)
        self.shell.stdout.readline()

    def jobs(self, count):
        """Once so many have ended, and been reviewed."""

        def reviewed():
            ended = self.run.query("SELECT 1 FROM jobs WHERE NOT review_due_ns")
            return len(ended) >= count and json.loads(
                profctl("jobs", self.run.folder, "--json").stdout
            )

        return wait_for(reviewed, "the jobs' reviews")["jobs"]

    def from_afar(self, command, *arguments, token=TOKEN, **options):
        env = {**self.lab.environment, "PROFCOORD_TOKEN": token}
        return profctl(command, self.url, *arguments, env=env, cwd=self.lab.folder, **options)

    @property
    def metrics_address(self):
        return "127.0.0.1:" + re.search(r"healthz on port (\d+)", self.coordinator.process.log())[1]

    def get(self, path):
        with urllib.request.urlopen(f"http://{self.metrics_address}{path}", timeout=20) as response:
            return response.read().decode()


def functions(report):
    return {row["name"]: row["total_seconds"] for row in report["rows"]}


def test_jobs_are_listed_read_compared_and_cut_out_across_a_restart(lab):
    service = Service(lab)
    service.run_job("nightly", 1)
    service.run_job("secret", 0.5)
    service.start_job("nightly", 2)
    wait_for(lambda: len(service.run.query("SELECT 1 FROM jobs")) == 3, "the third job")
    service.coordinator.process.send_signal(signal.SIGTERM)
    assert service.coordinator.process.wait(20) == 0
    assert not (service.run.folder / "summary.json").exists()
    service.shell.stdout.readline()
    service.restart()

    jobs = service.jobs(3)
    assert [job["name"] for job in jobs] == ["nightly.py #1", "secret.py #2", "nightly.py #3"]
    assert "nightly" in jobs[2]["findings"][0]["message"] and not jobs[2]["running"]
    assert jobs[2]["to_seconds"] - jobs[2]["from_seconds"] == approx(2, abs=0.7)
    for job, name, seconds in [
        ("nightly.py", "nightly", 2),
        ("nightly.py~1", "nightly", 1),
        ("2", "secret", 0.5),
    ]:
        found = functions(service.run.report("--job", job))
        assert (
            found[name] == approx(seconds, abs=0.3) and len({"nightly", "secret"} & set(found)) == 1
        )

    token = profctl("token", "--read-only", env=lab.environment).stdout.strip()
    sides = ["--a-job", "nightly.py~1", "--b-job=nightly.py", "--json"]
    diff = json.loads(service.from_afar("diff", *sides, token=token).stdout)
    assert (diff["per"], diff["total"]["verdict"]) == ("run", "grew")
    for words in [["report", "--job", "#3"], ["jobs", "--job", "3"], ["steps", "--job", "3"]]:
        here = profctl(words[0], service.run.folder, *words[1:]).stdout
        assert service.from_afar(*words, token=token).stdout == here

    profctl("cut", service.run.folder, "--job", "nightly.py", "--out", lab.folder / "cut")
    cut = Run(lab.folder / "cut")
    assert functions(cut.report()) == approx(functions(service.run.report("--job", "3")), abs=0.002)
    assert cut.summary["seconds"] < 4 and cut.summary["complete"]
    assert not cut.query(
        "SELECT 1 FROM sources WHERE path LIKE '%secret%' UNION SELECT 1 FROM processes WHERE title LIKE '%secret%'"
    )
    assert cut.query("SELECT 1 FROM sources WHERE path LIKE '%nightly%'")


def test_from_afar_nothing_is_written_or_read_but_the_run(lab):
    service = Service(lab)
    token = profctl("token", "--read-only", env=lab.environment).stdout.strip()
    for words in [
        ["diff", "/etc"],
        ["diff", "-o", "x"],
        ["export", "--split", "process"],
        ["heap", "--interval", "1"],
    ]:
        assert "cannot be given" in service.from_afar(*words, status=2).stderr
    assert "no job 'x'" in service.from_afar("report", "--job", "x", status=1).stderr
    assert "token" in service.from_afar("jobs", token="x" * 20, status=1).stderr
    agent = service.coordinator.agent("reader", service.shell.pid, env={"PROFCOORD_TOKEN": token})
    wait_for(lambda: "read-only" in agent.log(), "the refusal")
    assert service.run.query("SELECT name FROM nodes") == [("node",)]


@pytest.mark.parametrize(
    "flags",
    [
        "--metrics 0",
        "--continuous",
        "--continuous --out x --keep-size 20",
        "--continuous --out x -- true",
    ],
)
def test_flags_that_do_not_go_together(lab, flags):
    assert lab.start(BIN / "profcoord", *flags.split()).wait(20) == 2
    assert not (lab.folder / "x").exists()


@pytest.mark.full
def test_a_job_that_came_and_went_in_an_outage_is_listed_and_a_stop_is_not_the_end(lab):
    service = Service(lab, "--keep", "10m")
    lab.kill(service.coordinator.process)
    service.run_job("unseen", 1)
    service.restart()
    (job,) = service.jobs(1)
    assert functions(service.run.report("--job", job["name"]))["unseen"] == approx(1, abs=0.3)
    service.coordinator.stop()
    assert (
        "add --continuous"
        in subprocess.run(
            [BIN / "profcoord", "--listen", "127.0.0.1:0", "--out", service.run.folder],
            env=lab.environment,
            capture_output=True,
            text=True,
        ).stderr
    )
    service.restart()
    service.run_job("later", 1)
    assert [job["name"] for job in service.jobs(2)] == ["unseen.py #1", "later.py #2"]


@pytest.mark.full
def test_the_page_of_a_service_from_afar(lab, page):
    service = Service(lab)
    service.run_job("first", 1.5)
    service.run_job("second", 1.5)
    service.jobs(2)
    page.goto(lab.start(BIN / "profctl", "view", service.url).stdout.readline().strip())
    settle(page)
    expect(page.locator("#status")).to_contain_text("Live")
    expect(page.locator(".flame")).to_contain_text("second")
    page.get_by_role("button", name="first.py #1").click()
    settle(page)
    expect(page.locator("#findings")).to_contain_text("first (")
    expect(page.locator(".flame")).not_to_contain_text("second")
    page.get_by_label("Job", exact=True).select_option("second.py #2")
    expect(page.locator(".flame")).to_contain_text("second")


@pytest.mark.full
def test_prometheus_scrapes_it_and_the_leak_alert_fires(lab):
    promtool = need(shutil.which("promtool"), "Debian's prometheus")
    subprocess.run([promtool, "test", "rules", ROOT / "tests/cluster/alerts_test.yaml"], check=True)
    service = Service(lab, "--label", f"job={ODD_NAME}")
    service.start_job("hungry")
    assert service.get("/healthz") == "ok\n"
    with pytest.raises(urllib.error.HTTPError, match="404"):
        service.get("/")
    scrape = {"job_name": "profcoord", "static_configs": [{"targets": [service.metrics_address]}]}
    settings = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(ROOT / "deploy/alerts.yaml")],
        "scrape_configs": [scrape],
    }
    (lab.folder / "prometheus.yaml").write_text(json.dumps(settings))
    prometheus = lab.start(
        "prometheus",
        "--config.file=prometheus.yaml",
        "--storage.tsdb.path=tsdb",
        "--web.listen-address=127.0.0.1:0",
    )
    address = wait_for(
        lambda: re.search(r'msg="Listening on" address=(\S+)', prometheus.log()), "Prometheus"
    )[1]
    wait_for(lambda: "ready to receive" in prometheus.log(), "Prometheus")

    def query(series):
        with urllib.request.urlopen(f"http://{address}/api/v1/query?query={series}") as response:
            return json.load(response)["data"]["result"]

    (alert,) = wait_for(lambda: query("ALERTS"), "the alert", seconds=120)
    assert (alert["metric"]["alertname"], alert["metric"]["job_name"]) == ("JobLeaks", ODD_NAME)
    assert float(query("profcoord_job_resident_bytes")[0]["value"][1]) > 100 << 20
    assert query("profcoord_nodes_connected")[0]["value"][1] == "1"
    subprocess.run(
        [promtool, "check", "metrics"], input=service.get("/metrics"), text=True, check=True
    )
