"""Real Ray and Dask jobs, each with one problem planted or with none."""

import contextlib
import functools
import json
import os
import re
import sys

import pytest

from support import clusters
from support.gpus import Driver
from support.needs import need
from support.processes import Lab
from support.runs import profctl, record, watch
from support.tools import TARGETS, line_of, pinned, within_tries

MIB = 1 << 20
pytestmark = pytest.mark.sampling_statistics


class Clinic:
    def __init__(self, lab, framework):
        self.lab = lab
        self.driver = Driver(lab)
        self.process = lab.target(sys.executable, "clinic.py", framework, prefix=pinned(0, 1))

    def ask(self, line=""):
        print(line, file=self.process.stdin, flush=True)
        return self.process.stdout.readline() or pytest.fail(self.process.log())

    def examine(self, job, *flags, node_each=False):
        """The job's findings. Its workers are one node with the rest, or else a node each."""
        self.driver.act()
        self.workers = json.loads(self.ask(job))
        coordinator = self.lab.coordinator(*flags, out=f"run-{len(self.lab.started)}")
        nodes = dict(zip(["near", "far"], self.workers)) if node_each else {"all": self.process.pid}
        for name, pid in nodes.items():
            coordinator.agent(name, pid, flags=["--once"])
            coordinator.wait_for_targets(name)
        self.ask()
        coordinator.stop()
        self.run = coordinator.run
        findings = self.run.summary["findings"]
        print(self.run.folder, *(f"\n{f['kind']}: {f['message']}" for f in findings))
        return findings


@pytest.fixture(scope="module")
def open_clinic(tmp_path_factory):
    """Keeps a framework's cluster until a test asks for the other's."""
    need(os.environ.get("TEST_ISOLATED"), "namespaces of its own, which tests/run.sh makes")
    with contextlib.ExitStack() as labs:

        @functools.lru_cache(maxsize=1)
        def start(framework):
            labs.close()
            lab = labs.enter_context(Lab(tmp_path_factory.mktemp(framework)))
            clusters.prepare(lab, tmp_path_factory.mktemp("r"))
            return Clinic(lab, framework)

        yield start


@pytest.fixture
def clinic(request, open_clinic):
    return open_clinic(request.param)


def among_the_first_three(findings, kind):
    found = [finding for finding in findings[:3] if finding["kind"] == kind]
    assert found, findings
    return found[0]


def case(clinic, job, *expected, quick=False):
    marks = [] if quick else [pytest.mark.full]
    return pytest.param(clinic, job, *expected, id=f"{clinic}-{job}", marks=marks)


def cases(*rows):
    """Those of one framework go together, and share a cluster."""
    return sorted(rows, key=lambda row: row.values[0])


@pytest.mark.parametrize(
    "clinic, job, kind, mark, words",
    cases(
        case("ray", "python loop", "hotspot", "score", "running Python", quick=True),
        case("dask", "numpy call", "hotspot", "order", "in native code under sort"),
        case("dask", "slow server", "hotspot", "download", "waiting for I/O"),
        case("ray", "large input", "straggler", "parse", "the median of 12 ordinary tasks"),
        case("dask", "stalled read", "straggler", "download", "task ordinary-", quick=True),
        case("dask", "distant worker", "straggler", "download", "fetch tasks take"),
        case("ray", "slow rank", "straggler", "parse", "holds up 2 others", quick=True),
        case("ray", "threaded actor", "gil", "parse", "ray-actor"),
        case("ray", "pool in a task", "gil", "score", "in task fan_out", quick=True),
        case("dask", "threaded worker", "gil", "score", "dask-worker"),
        case("ray", "large array", "memory", "stack_images", "such tasks", quick=True),
        case("dask", "many objects", "memory", "list_rows", "in task list_rows"),
        case("ray", "hoarding actor", "memory", "remember", "grows steadily"),
        case("dask", "hoarding workers", "memory", "remember", "grows steadily"),
        case("ray", "records as argument", "serialization", None, "clinic.py", quick=True),
        case("dask", "records as result", "serialization", None, "pickling"),
        case("dask", "own pickling", "serialization", "snapshot", "in task snapshot"),
        case("ray", "serial start", "idle", "parse", "ray-driver"),
        case("dask", "serial steps", "idle", "order", "2 workers are idle", quick=True),
        case("dask", "crumbs", "idle", None, "fewer and larger"),
        case("ray", "decoding", "gpu-starved", "parse", "GPU 0 is idle"),
        case("dask", "streaming", "gpu-starved", "download", "GPU 0 is idle", quick=True),
        case("dask", "native threads", "cpu-starved", None, "they want", quick=True),
        case("ray", "crowded", "cpu-starved", None, "they want"),
        case("ray", "killed", "death", "vanish", "in task vanish", quick=True),
        case("dask", "crashed", "death", "crash", "SIGABRT"),
    ),
    indirect=["clinic"],
)
def test_a_planted_problem_is_found(clinic, job, kind, mark, words):
    def check(_):
        finding = among_the_first_three(clinic.examine(job), kind)
        assert words in finding["message"] and finding["evidence"]
        if mark:
            assert (finding["file"].rsplit("/")[-1], finding["line"]) == (
                "ailments.py",
                line_of("ailments.py", mark),
            )
            assert f"ailments.py:{finding['line']}" in finding["message"]

    within_tries(check, 2)
    assert clinic.run.report()["findings"] == clinic.run.summary["findings"]


@pytest.mark.parametrize(
    "clinic, job, allowed",
    cases(
        case("ray", "even", []),
        case("dask", "even", [], quick=True),
        case("ray", "uneven", [], quick=True),
        case("dask", "uneven", []),
        case("ray", "at rest", []),
        case("dask", "at rest", []),
        case("dask", "a moment", []),
        case("ray", "equal ranks", ["hotspot"]),
        case("ray", "threads that wait", ["hotspot"]),
        case("dask", "busy gpu", ["hotspot"]),
    ),
    indirect=["clinic"],
)
def test_a_healthy_job_raises_no_alarm(clinic, job, allowed):
    def check(_):
        assert [finding for finding in clinic.examine(job) if finding["kind"] not in allowed] == []

    within_tries(check, 2)  # A busy machine does starve a job.


@pytest.mark.full
@pytest.mark.parametrize("clinic", ["dask"], indirect=True)
def test_a_slow_node_is_named(clinic):
    finding = among_the_first_three(clinic.examine("distant worker", node_each=True), "straggler")
    assert (finding["node"], finding["function"]) == ("far", "download") and "pid" not in finding
    assert finding["evidence"]["seconds"] == pytest.approx(0.28, rel=0.2)
    assert finding["evidence"]["usual_seconds"] == pytest.approx(0.08, rel=0.3)


@pytest.mark.parametrize(
    "clinic, flags, node_each, words",
    [
        ("dask", ["--nodes", 1], True, "1 of 2 nodes stood by"),
        ("ray", ["--max-targets", 1], False, "raise --max-targets"),
    ],
    indirect=["clinic"],
)
def test_a_part_that_was_not_sampled_is_named(clinic, flags, node_each, words):
    findings = clinic.examine("python loop", *flags, node_each=node_each)
    assert words in among_the_first_three(findings, "coverage")["message"]


@pytest.mark.parametrize("clinic", ["ray"], indirect=True)
def test_a_leak_has_its_rate_and_every_fall_is_charged(clinic):
    evidence = among_the_first_three(clinic.examine("hoarding actor"), "memory")["evidence"]
    (calls,) = [row for row in clinic.run.report("--by", "task")["rows"] if "count" in row]
    leaked = 2 * MIB * calls["count"]
    assert evidence["leak_bytes_per_second"] == pytest.approx(leaked / 5.5, rel=0.3)
    rows = profctl("rows", clinic.run.folder).stdout.splitlines()
    assert sum(json.loads(row)["growth_bytes"] for row in rows) == pytest.approx(leaked, rel=0.4)


@pytest.mark.parametrize("clinic", ["dask"], indirect=True)
def test_tables_of_tasks_and_of_the_jobs_own_functions(clinic):
    clinic.examine("large input")
    tasks = clinic.run.rows("--by", "task")["ordinary"]
    assert (tasks["count"], tasks["p99_seconds"]) == (12, tasks["max_seconds"])
    assert tasks["median_seconds"] == pytest.approx(0.18, abs=0.05)
    assert tasks["max_seconds"] == pytest.approx(1.8, abs=0.15)
    assert tasks["peak_memory_bytes"] > 20 * MIB

    plain, whole = (clinic.run.report("--state", "all", *more) for more in [[], ["--plumbing"]])
    assert len(plain["rows"]) < 25 < len(whole["rows"])
    assert not any("/distributed/" in row.get("file", "") for row in plain["rows"])
    assert sum(row["self_seconds"] for row in plain["rows"]) == pytest.approx(whole["seconds"])
    assert "[Dask plumbing]" in clinic.run.rows()


@pytest.mark.full
@pytest.mark.parametrize("clinic", ["dask"], indirect=True)
def test_runs_of_unlike_sizes_are_compared_task_for_task(clinic):
    runs = []
    for job in ["python loop", "numpy call", "more python loops"]:
        clinic.examine(job)
        runs.append(clinic.run.folder)
    same = json.loads(profctl("diff", runs[0], runs[2], "--json", "--fail-over", 10).stdout)
    assert same["per"] == "task" and same["total"]["verdict"] in ("same", "unclear")
    assert [(row["a_count"], row["b_count"]) for row in same["tasks"] if "a_count" in row] == [
        (8, 14)
    ]
    found = json.loads(profctl("diff", runs[1], runs[2], "--json").stdout)["functions"][:2]
    assert {row["name"]: row["verdict"] for row in found} == {"order": "shrank", "score": "grew"}


def test_a_rank_that_is_slow_by_waiting_is_told_from_those_that_wait_for_it(lab):
    run = watch(lab, lab.target(sys.executable, "ranks.py", 4, 2, "slow"), 2.5)
    finding = among_the_first_three(run.summary["findings"], "straggler")
    assert (finding["evidence"]["rank"], finding["function"]) == ("2", "read_shard")
    assert "holds up 3 others, which wait in meet" in finding["message"]


def test_record_closes_with_the_findings_and_a_short_run_has_none(lab):
    job = ["--", sys.executable, TARGETS / "mix.py", 1]
    said = profctl("record", "--out", lab.folder / "a", *job, "rest=1.5 parse=.3").stderr
    assert re.search(r"FUNCTION\n(.*\n)+1. hotspot: rest \(targets/mix.py:\d+\).*asleep", said)
    assert record(lab.folder / "b", *job, "parse=.5").summary["findings"] == []
    assert record(lab.folder / "c", "--rate", 20, *job, "parse=1.5").summary["findings"] == []
