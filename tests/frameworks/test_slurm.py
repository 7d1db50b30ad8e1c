"""deploy/slurm.sh on a Slurm of one node, and on one of two that keeps its jobs in cgroups."""

import os
import shutil
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest

from support.needs import need, need_isolation, need_program, need_root
from support.network import ip
from support.node import Node
from support.processes import Lab, parent_of, running
from support.runs import Run
from support.tools import BIN, ROOT, TARGETS, wait_for
from support.training import QUIET, steps

pytestmark = pytest.mark.full

ADDRESS = "10.78.0.1/32"
SETTINGS = """
ClusterName=test
SlurmctldHost={controller}
SlurmUser=root
AuthInfo=socket={folder}/munge
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
ProctrackType=proctrack/{tracking}
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MpiDefault=none
NodeName={nodes} CPUs=8
PartitionName=all Nodes=ALL Default=YES
"""


def start_slurm(lab, starters, **settings):
    """Each starter starts a process on the node of its name. The first has the controller."""
    need(shutil.which("slurmd"), "Slurm")
    path = lab.folder / "slurm.conf"
    path.write_text(SETTINGS.format(folder=lab.folder, **settings))
    lab.environment.update(SLURM_CONF=str(path), PATH=f"{BIN}:{os.environ['PATH']}")
    (lab.folder / "key").write_bytes(os.urandom(64))
    files = [f"--{name}-file={lab.folder / name}" for name in ["key", "pid", "seed"]]
    lab.start("munged", "--foreground", "--force", f"--socket={lab.folder}/munge", *files)
    wait_for((lab.folder / "munge").exists, "munge")
    start = next(iter(starters.values()))
    start("slurmctld", "-D")
    for name, starter in starters.items():
        (lab.folder / name).mkdir(exist_ok=True)
        starter("slurmd", "-D", "-N", name)
    ask = ["sinfo", "--noheader", "--Node", "--format=%T"]
    wait_for(lambda: start(*ask).stdout.read().split() == ["idle"] * len(starters), "the nodes")
    return SimpleNamespace(folder=lab.folder, start=start)


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    need_root()
    need_isolation()
    # Slurm resolves no address, not even loopback's, on a machine that has no other.
    ip("address", "add", ADDRESS, "dev", "lo")
    host = os.uname().nodename.split(".")[0]
    with Lab(tmp_path_factory.mktemp("slurm")) as lab:
        yield start_slurm(
            lab,
            {"node": lab.start},
            controller=f"{host}(127.0.0.1)",
            nodes=f"node NodeHostname={host} NodeAddr=127.0.0.1",
            tracking="linuxproc",
        )
    ip("address", "delete", ADDRESS, "dev", "lo")


@pytest.fixture
def two_nodes(lab):
    """They share files and a cable, and see none of each other's processes."""
    with Node(lab, "one") as one, Node(lab, "two") as two:
        ends = [["eth0", "netns", node.pid] for node in (one, two)]
        ip("link", "add", *ends[0], "type", "veth", "peer", *ends[1])
        for number, node in enumerate([one, two], 1):
            (node.folder / "hosts").write_text(
                "127.0.0.1 localhost\n10.78.1.1 one\n10.78.1.2 two\n"
            )
            node.run(
                "sh", "-ec", f"ip address add 10.78.1.{number}/24 dev eth0; ip link set eth0 up"
            )
        (lab.folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        starters = {"one": one.start, "two": two.start}
        yield start_slurm(lab, starters, controller="one", nodes="one,two", tracking="cgroup")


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


def test_torchrun_across_two_nodes_has_a_whole_run_at_the_time_limit(two_nodes):
    slurm, torchrun = two_nodes, need_program("training", "torchrun")
    meeting = [
        "--nnodes=2",
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=one:29500",
    ]
    script = "".join(f"export {name}={value}\n" for name, value in QUIET.items())
    script += "trap : TERM\n" + wrapped("", torchrun, *meeting, TARGETS / "training/endless.py")
    job = submit(slurm, "job", script, "--nodes=2", "--ntasks-per-node=1", "--time=5")
    wait_for(lambda: output(slurm, "job").count("training") == 4, "the ranks", 150)
    assert slurm.start("scontrol", "update", f"job={job}", "endtime=now+2").wait() == 0
    assert "JobState=TIMEOUT" in wait_for_end(slurm, job)

    said, run = output(slurm, "job"), Run(slurm.folder / f"profcoord-{job}")
    assert "DUE TO TIME LIMIT" in said and "report.html" in said, said
    assert run.summary["complete"], said
    ranks = {}
    for node in run.summary["nodes"]:
        assert node["flushed"] and node["lost_seconds"] == 0
        assert sorted(p["role"] for p in node["processes"]) == ["launcher", "rank", "rank"]
        ranks[node["name"]] = sorted(p["rank"] for p in node["processes"] if "rank" in p)
    assert ranks == {"one": ["0", "1"], "two": ["2", "3"]}
    assert list(run.rows("--by", "job")) == [f"endless.py (Slurm job {job})"]
    assert [rank["steps"] >= 90 for rank in steps(run)["ranks"]] == [True] * 4
