"""deploy/slurm.sh on a Slurm of one node."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

from support.needs import need, need_root
from support.network import ip
from support.processes import Lab, parent_of, running
from support.runs import Run
from support.tools import BIN, ROOT, TARGETS, wait_for

pytestmark = pytest.mark.full

ADDRESS = "10.78.0.1/32"
SETTINGS = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MpiDefault=none
NodeName=node NodeHostname={host} NodeAddr=127.0.0.1 CPUs=8
PartitionName=all Nodes=node Default=YES
"""


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    need(shutil.which("slurmd") and os.getenv("TEST_ISOLATED"), "Slurm, in namespaces of its own")
    need_root()
    # Slurm resolves no address, not even loopback's, on a machine that has no other.
    ip("address", "add", ADDRESS, "dev", "lo")
    with Lab(tmp_path_factory.mktemp("slurm")) as lab:
        path = lab.folder / "slurm.conf"
        path.write_text(SETTINGS.format(folder=lab.folder, host=os.uname().nodename.split(".")[0]))
        lab.environment.update(SLURM_CONF=str(path), PATH=f"{BIN}:{os.environ['PATH']}")
        (lab.folder / "key").write_bytes(os.urandom(64))
        files = [f"--{name}-file={lab.folder / name}" for name in ["key", "pid", "seed"]]
        lab.start("munged", "--foreground", "--force", f"--socket={lab.folder}/munge", *files)
        wait_for((lab.folder / "munge").exists, "munge")
        lab.start("slurmctld", "-D")
        lab.start("slurmd", "-D", "-N", "node")
        wait_for(lambda: "idle" in lab.start("sinfo").stdout.read(), "the node")
        yield lab
    ip("address", "delete", ADDRESS, "dev", "lo")


def submit(slurm, name, line, *flags):
    script = slurm.folder / f"{name}.sh"
    script.write_text(f"#!/bin/bash\n{line}\n")
    job = slurm.start("sbatch", "--parsable", "--output", f"{name}.out", *flags, script)
    return job.stdout.read().strip() or pytest.fail(job.log())


def wrapped(options, *words):
    return f"{ROOT}/deploy/slurm.sh {options} -- {subprocess.list2cmdline(map(str, words))}"


def output(slurm, name):
    path = slurm.folder / f"{name}.out"
    return path.read_text() if path.exists() else ""


def wait_for_end(slurm, job):
    ask = ["squeue", "--noheader", "--jobs", job]
    wait_for(lambda: not slurm.start(*ask).stdout.read(), "the job's end", 70)
    return slurm.start("scontrol", "show", "job", job).stdout.read()


def test_only_its_own_job_is_sampled_and_the_time_limit_loses_nothing(slurm):
    task = [sys.executable, TARGETS / "signalled.py"]
    stranger = submit(slurm, "stranger", f"srun {task[0]} {task[1]}")
    script = "trap : TERM\n" + wrapped("--rate 50", "--ntasks=2", *task)
    job = submit(slurm, "job", script, "-n2", "-t5")
    wait_for(lambda: output(slurm, "job").count("ready") == 2, "the tasks")
    slurm.start("scancel", "--signal=USR1", job).wait()
    wait_for(lambda: output(slurm, "job").count("SIGUSR1") >= 2, "the signal")
    assert slurm.start("scontrol", "update", f"job={job}", "endtime=now+2").wait() == 0
    assert "JobState=TIMEOUT" in wait_for_end(slurm, job)
    slurm.start("scancel", stranger).wait()

    said = output(slurm, "job")
    assert said.count("SIGUSR1") == 2 and "report.html" in said, said
    run = Run(slurm.folder / f"profcoord-{job}")
    assert run.summary["complete"], said
    assert {node["name"] for node in run.summary["nodes"]} == {"node.0", "node.1"}
    labels = [process["labels"] for process in run.processes().values()]
    assert sorted((each["slurm.job"], each["slurm.rank"]) for each in labels) == [
        (job, "0"),
        (job, "1"),
    ]


@pytest.mark.parametrize("options", ["--out own", "--rate fast"])
def test_the_job_keeps_its_status_whatever_the_profiler_does(slurm, options):
    code = "import time; time.sleep(0.5); raise SystemExit(7)"
    name = options.split()[1]
    job = submit(slurm, name, wrapped(options, sys.executable, "-c", code))
    assert "ExitCode=7:0" in wait_for_end(slurm, job)
    if name == "own":
        assert Run(slurm.folder / "own").samples("<module>") > 20
    else:
        assert "--rate" in output(slurm, name) and "without a profile" in output(slurm, name)


def test_a_signal_to_each_tasks_first_process_alone_reaches_the_job(slurm):
    """As with proctrack/cgroup, which signals only slurmstepd's children."""
    job = submit(slurm, "first", wrapped("", sys.executable, TARGETS / "signalled.py"))
    wait_for(lambda: "ready" in output(slurm, "first"), "the task")
    agents = running("profagent")
    (first,) = [pid for pid in agents if parent_of(pid) not in agents]
    os.kill(first, signal.SIGUSR1)
    wait_for(lambda: "SIGUSR1" in output(slurm, "first"), "the signal")
    slurm.start("scancel", job).wait()
    wait_for_end(slurm, job)
