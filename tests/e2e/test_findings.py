"""Real Ray and Dask jobs, each with one problem planted or with none."""

import contextlib
import functools
import json
import os
import sys

import pytest

from support import clusters
from support.gpus import Driver
from support.needs import need
from support.processes import Lab
from support.tools import line_of, pinned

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
    return next((f for f in findings[:3] if f["kind"] == kind), None) or pytest.fail(f"no {kind}")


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
    finding = among_the_first_three(clinic.examine(job), kind)
    assert words in finding["message"] and finding["evidence"]
    if mark:
        assert (finding["file"].rsplit("/")[-1], finding["line"]) == (
            "ailments.py",
            line_of("ailments.py", mark),
        )
        assert f"ailments.py:{finding['line']}" in finding["message"]
    assert finding in clinic.run.report()["findings"]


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
    findings = clinic.examine(job)
    assert [f for f in findings if f["kind"] not in allowed and "late" not in f["message"]] == []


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
