"""The wheels, in a Metaflow step on a mock of AWS Batch."""

import json
import shutil
import subprocess
import sys

import pytest

from support.batch import Batch
from support.flows import MERGE, run_python
from support.needs import need, need_built
from support.runs import Run
from support.s3 import S3
from support.tools import CACHE, TARGETS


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
            "METAFLOW_CARD_S3ROOT": "s3://bucket/cards",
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
    assert len([name for name in s3.files("s3://bucket/cards/") if name.endswith(".html")]) == 3
