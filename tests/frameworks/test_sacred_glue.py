"""Sacred and SEML, with a real mongod."""

import json
import shutil
import signal
import subprocess
import sys

import pymongo
import pytest
from pytest import approx

from support.browser import chromium
from support.clusters import EQUIPPED
from support.needs import need
from support.network import free_address
from support.processes import Lab
from support.runs import Run, generate, profctl
from support.tools import BIN, CACHE, ROOT, SPEEDSCOPE, TARGETS

FETCH = [sys.executable, "-m", "profcoord.sacred"]
SEML = """
seml: {executable: experiment.py, name: planted, output_dir: logs, project_root_dir: .}
slurm: [{experiments_per_job: 1, sbatch_options: {time: "0-00:05"}}]
fixed: {profcoord.enabled: true, profcoord.rate: 200, profcoord.out: OUT}
grid: {ending: {type: choice, options: [fail, well]}}
"""


@pytest.fixture(scope="module")
def mongo(tmp_path_factory):
    mongod = CACHE / "mongodb/bin/mongod"
    need(mongod.exists(), "MongoDB, which tests/run.sh --full installs with micromamba")
    host, port = free_address().split(":")
    with Lab(tmp_path_factory.mktemp("mongo")) as lab:
        flags = ["--bind_ip", host, "--port", port, "--nounixsocket", "--logpath", "log"]
        lab.start(mongod, "--dbpath", ".", *flags)
        with pymongo.MongoClient(host, int(port), heartbeatFrequencyMS=500) as client:
            client.seml.command("createUser", "user", pwd="secret", roles=["readWrite"])
            yield client


@pytest.fixture
def commit(lab):
    shutil.copy(TARGETS / "experiment.py", lab.folder)
    script = """git init -q && git remote add origin /nowhere && git add . &&
        git -c user.name=a -c user.email=a@localhost commit -qm a && git rev-parse HEAD"""
    return subprocess.check_output(script, shell=True, cwd=lab.folder, text=True).strip()


def start(lab, *command, **variables):
    path = f"{BIN}:{sys.prefix}/bin:/usr/bin"
    return lab.start(
        *command, env={**EQUIPPED, "PATH": path, "PACKAGE": ROOT / "python", **variables}
    )


def finish(process, status=0):
    output = process.stdout.read() + process.log()
    assert process.wait() == status, output
    return output


def check_profile(lab, database, name, commit):
    run = Run(lab.folder / name)
    assert run.samples("train", "--label", f"commit={commit}") > 20
    assert json.loads((run.folder / "profile.speedscope.json").read_text())["profiles"]
    assert "<html" in (run.folder / "report.html").read_text()
    assert database.fs.files.find_one({"filename": {"$regex": "report"}})["metadata"]["commit"]


@pytest.mark.full
def test_seml_keeps_the_profile_of_an_experiment_that_fails(lab, mongo, commit):
    (lab.folder / ".config/seml").mkdir(parents=True)
    access = {"username": "user", "password": "secret", "database": "seml"}
    access["host"], access["port"] = mongo.address
    (lab.folder / ".config/seml/mongodb.config").write_text(json.dumps(access))
    (lab.folder / "config.yaml").write_text(SEML.replace("OUT", str(lab.folder / "kept")))
    finish(start(lab, "seml", "sweep", "add", "config.yaml"))
    output = finish(start(lab, "seml", "sweep", "start", "--local"))
    statuses = {each["config"]["ending"]: each["status"] for each in mongo.seml.sweep.find()}
    assert statuses == {"fail": "FAILED", "well": "COMPLETED"}, output
    for number in [1, 2]:
        assert finish(start(lab, *FETCH, "sweep", number)) == f"sweep-{number}\n"
        check_profile(lab, mongo.seml, f"sweep-{number}", commit)
        assert Run(lab.folder / f"kept/sweep-{number}").summary["rate"] == 200
    assert "holds a run already" in finish(start(lab, *FETCH, "sweep", 1), 1)
    assert "has no experiment 3" in finish(start(lab, *FETCH, "sweep", 3), 1)


@pytest.mark.full
@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "off"])
def test_sacred_keeps_the_profile_of_an_experiment_that_is_interrupted(lab, mongo, commit, ending):
    url = "mongodb://{}:{}".format(*mongo.address)
    settings = [f"ending={ending}", *["profcoord.enabled=true"] * (ending != "off")]
    job = start(lab, sys.executable, "experiment.py", "with", *settings, SACRED_URL=url)
    if ending != "off":
        assert job.stdout.readline() == "waiting\n", job.log()
        job.send_signal(getattr(signal, ending))
    assert job.wait() == -getattr(signal, ending, 0), job.log()
    number = mongo.plain.runs.find_one({"config.ending": ending})["_id"]
    fetch = start(lab, *FETCH, "runs", number, "--url", f"{url}/plain", "--out", "here")
    if ending == "off":
        assert "has no profile" in finish(fetch, 1) and not (lab.folder / "profiles").exists()
    else:
        finish(fetch)
        check_profile(lab, mongo.plain, "here", commit)


@pytest.mark.full
def test_two_days_at_three_hertz_open_in_speedscope(lab):
    seconds, path = 48 * 3600, lab.folder / "profile.speedscope.json"
    quick = ROOT / "build/tests/generate"  # with the sanitizers it takes minutes
    need(quick.exists(), "the build without sanitizers, which tests/run.sh --full makes")
    generate(lab.folder / "run", nodes=1, seconds=seconds, rate=3, program=quick)
    profctl("export", lab.folder / "run", "-o", path)
    for profile in json.loads(path.read_text())["profiles"]:
        assert sum(profile["weights"]) == approx(seconds, rel=0.01)
    with chromium() as browser:
        page = browser.new_page()
        page.goto((SPEEDSCOPE / "index.html").as_uri())
        page.set_input_files("#file", path)
        page.get_by_text("Sandwich").click(timeout=90_000)
        page.locator("tr", has_text="%").first.wait_for()
