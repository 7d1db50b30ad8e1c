"""A plugin: recordings of real jobs, saved so that what reads them is tested without a clock.

With --live the jobs run again, which tests/bench/run.sh does. With --save as well, their recordings
replace those in tests/fixtures/runs.
"""

import contextlib
import functools
import json
import lzma
import shutil
import sys

import pytest

from support import clusters, training
from support.gpus import Driver
from support.needs import need_isolation
from support.processes import Lab
from support.runs import Run, record
from support.tools import CACHE, FIXTURES, TARGETS, pinned

STEADY = "1000 parse=.01 rest=.02"


class Clinic:
    """A Ray or Dask cluster that runs the jobs of clinic.py."""

    def __init__(self, lab, framework):
        self.lab = lab
        self.driver = Driver(lab)
        self.process = lab.target(sys.executable, "clinic.py", framework, prefix=pinned(0, 1))

    def ask(self, line=""):
        print(line, file=self.process.stdin, flush=True)
        return self.process.stdout.readline() or pytest.fail(self.process.log())

    def examine(self, job, variant=None):
        """Its workers are one node with the rest, or else a node each."""
        flags, node_each = {
            None: ([], False),
            "a node each": ([], True),
            "one node": (["--nodes", 1], True),
            "one target": (["--max-targets", 1], False),
        }[variant]
        self.driver.act()
        workers = json.loads(self.ask(job))
        coordinator = self.lab.coordinator(*flags, out=f"run-{len(self.lab.started)}")
        nodes = dict(zip(["near", "far"], workers)) if node_each else {"all": self.process.pid}
        for name, pid in nodes.items():
            coordinator.agent(name, pid, flags=["--once"])
            coordinator.wait_for_targets(name)
        self.ask()
        coordinator.stop()
        return coordinator.run


def mix(lab, words, *flags, script="mix.py", prologue=""):
    (lab.folder / script).write_text(prologue + (TARGETS / "mix.py").read_text())
    return record(
        lab.folder / "run", *flags, "--", sys.executable, "-S", lab.folder / script, words
    )


def renamed(lab, script):
    (lab.folder / "slow.py").write_text("import time; time.sleep(0.1)")
    return mix(lab, "1 parse=.2", script=script, prologue="import slow\n")


def watched(lab, seconds, *job, flags=()):
    return lab.watch(lab.target(sys.executable, *job), seconds, *flags)


def three_nodes(lab):
    """The last changes its ways after three seconds."""
    coordinator, usual = lab.coordinator(), "rest=.05 fetch=.01"
    for name in "abc":
        words = f"50 {usual} then 1000 rest=.01 fetch=.05" if name == "c" else f"1000 {usual}"
        job = lab.target(sys.executable, "mix.py", words)
        coordinator.agent(name, job.pid, flags=["--label", f"kind={name}"])
    coordinator.wait_for_ticks("c", 480)
    coordinator.stop()
    return coordinator.run


def standby_and_pause(lab):
    coordinator = lab.coordinator("--nodes", 1)
    for name in "ab":
        coordinator.agent(name, lab.target(sys.executable, "mix.py", "1000 rest=.03").pid)
        coordinator.wait_for_targets(name)
    coordinator.wait_for_ticks("a", 1)
    coordinator.control("pause")
    coordinator.wait_for_seconds(1.5)
    coordinator.control("resume")
    coordinator.wait_for_ticks("a", 1)
    coordinator.stop()
    return coordinator.run


def slow_task(lab):
    need_isolation()
    job = [sys.executable, TARGETS / "straggler.py"]
    return record(lab.folder / "run", "--rate", 100, "--", *job)


def keeper(act):
    def scenario(lab):
        need_isolation()
        words = act.split() if act.startswith("dask") else [act.replace(" ", "_")]
        return record(lab.folder / "run", "--", sys.executable, TARGETS / "keepers.py", *words)

    return scenario


def from_the_corpus(name, **env):
    def scenario(lab):
        need_isolation()
        python = CACHE / "training/bin/python" if name == "sensor_embeddings" else sys.executable
        (job,) = (TARGETS.parent / "bench/corpus").glob(f"*/{name}.py")
        command = ["env", *(f"{key}={value}" for key, value in env.items()), python, job]
        return record(lab.folder / "run", "--", *command, cwd=lab.folder)

    return scenario


CORPUS = ["barcode_audit", "basket_pricing", "catalogue_feed", "currency_orders"]
CORPUS += ["freight_quotes", "link_checker", "mailing_list", "option_book"]
CORPUS += ["photo_import", "poker_odds", "ray_credit_scores", "sensor_embeddings"]
CORPUS += ["stock_levels", "store_baskets", "survey_sheets", "trade_history"]
CORPUS += ["weather_archive"]
KEEPERS = ["then spin", "in brief threads", "beside a decoy", "in c", "outlived", "filled cache"]
KEEPERS += ["loaded once", "dask explode", "dask spill"]
SCENARIOS = {
    "first": lambda lab: mix(lab, "4 parse=.12 score=.2 rest=.06", "--rate=100", script="a.py"),
    "again": lambda lab: mix(lab, "4 parse=.12 score=.2 rest=.06", "--rate=470", script="b.py"),
    "changed": lambda lab: mix(lab, "4 parse=.24 score=.2 fetch=.06", "--rate=230", script="c.py"),
    "old name": lambda lab: renamed(lab, "old.py"),
    "new name": lambda lab: renamed(lab, "new.py"),
    "short look": lambda lab: watched(lab, 1, "mix.py", STEADY),
    "long look": lambda lab: watched(lab, 2.5, "mix.py", STEADY),
    "three nodes": three_nodes,
    "standby and pause": standby_and_pause,
    "at rest": lambda lab: watched(lab, 1.5, "mix.py", "1000 rest=.03"),
    "brief": lambda lab: mix(lab, "1 parse=.5"),
    "sparse": lambda lab: mix(lab, "1 parse=1.5", "--rate=20"),
    "waiting rank": lambda lab: watched(lab, 2.5, "ranks.py", 4, 2, "slow"),
    "awkward": lambda lab: watched(lab, 1, "awkward.py", flags=["--whole-source"]),
    "restless": lambda lab: watched(lab, 1, "restless.py", "stacks", flags=["--rate=1000"]),
    "slow task": slow_task,
    **{f"keeps {act}": keeper(act) for act in KEEPERS},
    **{f"corpus {name}": from_the_corpus(name) for name in CORPUS},
    "corpus freight_quotes fixed": from_the_corpus("freight_quotes", FIXED=1),
    **{f"training {name}": scenario for name, scenario in training.SCENARIOS.items()},
}


def pytest_addoption(parser):
    parser.addoption("--live", action="store_true", help="run the jobs of the saved recordings")
    parser.addoption("--save", action="store_true", help="and save their recordings")


def pytest_terminal_summary(terminalreporter, config):
    if config.option.live:
        right, wrong = (len(terminalreporter.getreports(kind)) for kind in ["passed", "failed"])
        terminalreporter.write_line(f"Right on new recordings: {right} (target: {right + wrong})")


def saved_file(name):
    return FIXTURES / "runs" / f"{'-'.join(name.replace(',', '').split())}.sqlite.xz"


def save(run, file):
    """Without the source of libraries, which is most of the size."""
    run.query("DELETE FROM sources WHERE path GLOB '*/lib/python3*'")
    run.query("DELETE FROM texts WHERE id NOT IN (SELECT text FROM sources)")
    run.query("VACUUM")
    file.write_bytes(lzma.compress((run.folder / "recording.sqlite").read_bytes()))


def load(file, folder):
    (folder / "recording.sqlite").write_bytes(lzma.decompress(file.read_bytes()))
    return Run(folder)


@pytest.fixture(scope="session")
def recorded(pytestconfig, tmp_path_factory):
    """Gives a run by its name: one of SCENARIOS, or `FRAMEWORK, JOB[, VARIANT]` of the clinic."""
    labs = contextlib.ExitStack()

    @functools.lru_cache(maxsize=1)
    def open_clinic(framework):
        need_isolation()
        labs.close()
        lab = labs.enter_context(Lab(tmp_path_factory.mktemp(framework)))
        clusters.prepare(lab, tmp_path_factory.mktemp("r"))
        return Clinic(lab, framework)

    def run_live(name):
        if name not in SCENARIOS:
            framework, *job = name.split(", ")
            return open_clinic(framework).examine(*job)
        open_clinic.cache_clear()
        labs.close()
        with Lab(tmp_path_factory.mktemp("live")) as lab:
            return SCENARIOS[name](lab)

    @functools.cache
    def find(name):
        folder = tmp_path_factory.mktemp("saved")
        if not pytestconfig.option.live:
            return load(saved_file(name), folder)
        run = run_live(name)
        assert run.report()["findings"] == run.summary["findings"]
        shutil.copy(run.folder / "recording.sqlite", folder)
        if pytestconfig.option.save:
            save(Run(folder), saved_file(name))
        return Run(folder)

    with labs:
        yield find
