"""--with profcoord."""

import json
import shutil
import subprocess
import sys

import pytest

from support.batch import Batch
from support.clusters import EQUIPPED
from support.needs import need, need_built
from support.runs import Run
from support.s3 import S3
from support.tools import CACHE, TARGETS

MERGE = """if True:
    import json, sys, metaflow, profcoord
    from metaflow.cards import get_cards
    run = metaflow.Flow(sys.argv[1]).latest_run
    profcoord.metaflow.merge(run.pathspec, "merged")
    print(json.dumps({
        f"{step.id}/{task.id}": sorted(card.id for card in get_cards(task) if "<html" in card.get())
        for step in run for task in step
    }))
"""


def run_python(lab, *words, status=0, **variables):
    process = lab.start(sys.executable, *words, env={**EQUIPPED, "USER": "tester", **variables})
    output = process.stdout.read() + process.log()
    assert process.wait() == status, output
    return output


def test_each_attempt_has_a_card_and_all_merge_into_one_timeline(lab, cluster_lab):
    flow = [TARGETS / "flow.py", "--no-pylint", "run"]
    assert "profcoord " not in run_python(
        lab, *flow, "--with", "profcoord:rate=200", TMPDIR=lab.folder
    )
    assert not list(lab.folder.glob("profcoord-*"))
    assert json.loads(run_python(lab, "-c", MERGE, "PlantedFlow")) == {
        **dict.fromkeys(["start/1", "train/2", "train/3"], ["profile"]),
        "join/4": ["profile", "profile"],
        "end/5": ["profile", "whole_run"],
    }
    run = Run(lab.folder / "merged")
    covered = {node["name"]: node["covered"] for node in run.summary["nodes"]}
    assert covered.keys() >= {"train/2", "train/3", "join/4", "join/4.1", "end/5"}
    assert covered["train/3"][-1][1] < covered["join/4"][0][0] < covered["join/4.1"][0][0]
    assert run.summary["rate"] == 200 and run.samples("PlantedFlow.join", "--node", "join/4") > 20
    assert run.samples("in_pool") > 20


def test_a_profiler_that_fails_fails_no_step(lab, cluster_lab):
    flow = [TARGETS / "remote_flow.py", "--no-pylint", "run"]
    output = run_python(lab, *flow, METAFLOW_DEFAULT_DECOSPECS="profcoord:rate=fast", LOCALLY="1")
    assert "profcoord is not recording" in output and "--rate" in output
    assert "has no recordings" in run_python(lab, "-c", MERGE, "RemoteFlow", status=1)


@pytest.mark.full
@pytest.mark.parametrize("wheel", ["*-any.whl", "*manylinux*.whl"])
def test_a_remote_step_gets_everything_in_its_code_package(lab, cluster_lab, wheel):
    image = CACHE / "bare/bin"
    need(image.exists(), "an environment with only boto3, which tests/run.sh --full makes")
    install = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "-q",
        "--no-index",
        "-I",
        "--prefix",
        "laptop",
    ]
    subprocess.run([*install, need_built(wheel)], check=True, cwd=lab.folder)
    s3 = S3(lab)
    aws = {**s3.environment, "AWS_DEFAULT_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true"}
    container = {"PATH": f"{image}:/usr/bin", "METAFLOW_SKIP_INSTALL_DEPENDENCIES": 1, **aws}
    (lab.folder / "flow").mkdir()
    flow = shutil.copy(TARGETS / "remote_flow.py", lab.folder / "flow")
    with Batch(lab, container) as batch:
        variables = {
            **aws,
            "AWS_ENDPOINT_URL_BATCH": batch.url,
            "METAFLOW_DEFAULT_DATASTORE": "s3",
            "METAFLOW_DATASTORE_SYSROOT_S3": "s3://bucket/metaflow",
            "METAFLOW_DEFAULT_DECOSPECS": "profcoord",
            "PYTHONPATH": next(lab.folder.glob("laptop/lib/*/site-packages")),
            "PATH": "/usr/bin",
        }
        output = run_python(lab, flow, "--no-pylint", "run", **variables)
        batch.shutdown()
    assert f"came from {lab.folder}/container0/" in output
    cards = json.loads(run_python(lab, "-c", MERGE, "RemoteFlow", **variables))
    assert cards == {"start/1": ["profile"], "end/2": ["profile", "whole_run"]}
    assert Run(lab.folder / "merged").samples("in_container", "--node", "start/1") > 20
