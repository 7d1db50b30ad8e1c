"""What a process is part of, and what must not leave its node."""

import sqlite3
import sys

import pytest

from support.runs import profctl
from support.tools import TARGETS

LAUNCHED = {
    "SLURM_JOB_ID": "812",
    "SLURM_ARRAY_JOB_ID": "800",
    "SLURM_ARRAY_TASK_ID": "12",
    "SLURM_PROCID": "3",
    "RANK": "5",
    "LOCAL_RANK": "1",
    "WORLD_SIZE": "8",
}
# The child has neither the variables nor the arguments.
PARENT = "import subprocess, sys; subprocess.run([sys.executable, sys.argv[1], 'busy'], env={})"


def test_launchers_label_a_process_and_its_children(lab):
    seml = ["with", "db_collection='sweep'", "overwrite=17"]
    secrets = ["--password", "hunter2", "mongodb://me:hunter3@db/x"]
    command = [sys.executable, "-c", PARENT, TARGETS / "acts.py", *seml, *secrets]
    job = lab.start(*command, env={**LAUNCHED, "AWS_SECRET_ACCESS_KEY": "hunter4"})
    child = int(job.stdout.readline())
    run = lab.watch(job, 1, "--label", " team = vision ", "--label", "note=a=b")
    expected = {
        "slurm.job": "812",
        "slurm.array_job": "800",
        "slurm.array_task": "12",
        "slurm.rank": "3",
        "torch.rank": "5",
        "torch.local_rank": "1",
        "torch.world_size": "8",
        "seml.collection": "sweep",
        "seml.experiment": "17",
        "team": "vision",
        "note": "a=b",
    }
    processes = run.processes()
    assert processes[job.pid]["labels"] == processes[child]["labels"] == expected
    assert processes[job.pid]["command"].endswith("--password *** mongodb://***@db/x")
    assert not any(b"hunter" in file.read_bytes() for file in run.folder.iterdir())

    assert run.samples("spin", "--label", "torch.rank=5", "--label", "team=vis*") > 50
    assert run.samples("spin", "--label", "torch.rank=4") == 0
    database = sqlite3.connect(run.folder / "recording.sqlite")
    query = "SELECT key, value FROM labels JOIN processes ON process = id WHERE pid = ?"
    assert dict(database.execute(query, [child])) == expected


def test_an_agents_labels_join_the_runs(lab, act):
    coordinator, job = lab.coordinator("--label", "run=7"), act("idle")
    coordinator.agent("node", job.pid, flags=["--label", "rack=b"])
    coordinator.wait_for_ticks("node", 1)
    coordinator.stop()
    assert coordinator.run.processes()[job.pid]["labels"] == {"run": "7", "rack": "b"}


@pytest.mark.parametrize(
    "label", ["bare", "=value", "note=" + "x" * 2000], ids=lambda label: label[:6]
)
def test_a_label_that_is_none_is_refused(label):
    assert "label" in profctl("record", "--label", label, "--", "true", status=2).stderr
