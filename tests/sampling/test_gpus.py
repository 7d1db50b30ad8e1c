"""GPUs, through a double of NVML. tests/gpu_check.py is for a real one."""

import shutil
import sys
from pathlib import Path

import pytest

from support.gpus import Driver
from support.runs import profctl
from support.tools import compile_c, wait_for

MIB = 1 << 20
approx = pytest.approx


def counters(run, *options):
    """By name, the GPU's index and the pid."""
    found = run.report(*options)["counters"]
    return {(c["name"], c["gpu"]["index"], c.get("pid")): c for c in found if "gpu" in c}


def messages(run):
    return " ".join(finding["message"] for finding in run.summary["findings"])


@pytest.mark.parametrize("quirk", ["none", "long-entries", "old"])
def test_devices_and_processes(lab, act, quirk):
    driver, job = Driver(lab, *["-DOLD_DRIVER"] * (quirk == "old")), act("busy")
    driver.act(quirk, "process 999999 100 10", f"process {job.pid} 2000 60")
    run = lab.watch(job, 1.5)
    found = counters(run)
    assert found["gpu_use", "0", None]["mean"] == approx(0.7)
    assert found["gpu_use", "1", None]["peak"] == 0
    assert found["gpu_use", "0", None]["gpu"] == {"index": "0", "uuid": "GPU-a", "model": "Double"}
    assert found["gpu_power", "0", None]["mean"] == approx(260)
    assert found["gpu_memory", "0", None]["peak"] == (2600 if quirk == "old" else 2100) * MIB
    assert found["gpu_memory", "0", None]["limit"] == 16384 * MIB
    assert {pid for *_, pid in found} == {None, job.pid}
    assert found["gpu_memory", "0", job.pid]["peak"] == 2000 * MIB
    assert found["gpu_use", "0", job.pid]["mean"] == approx(0.6)
    use = found["gpu_use", "0", job.pid]
    assert run.rows()["spin"]["total_gpu_seconds"] == approx(use["mean"] * use["seconds"], rel=0.05)
    assert "GPU" not in messages(run)


def test_gpu_time_goes_to_the_task_and_lines_that_ran_meanwhile(lab, act):
    driver = Driver(lab)
    step = ["step", "train", "--run-id", "1", "--task-id", "2"]
    job = act("phases", 2, *step)
    driver.act(f"process {job.pid} 100 0")
    coordinator = lab.coordinator("--keep", "20s")  # for segments of a few seconds
    coordinator.agent("node", job.pid)
    coordinator.wait_for_ticks("node", 1)
    for script in [f"process {job.pid} 100 0", f"process {job.pid} 900 80"]:
        driver.act(script)
        print(file=job.stdin, flush=True)
        job.stdout.readline()
    driver.act(f"process {job.pid} 100 0")
    coordinator.stop()
    run = coordinator.run
    rows = run.rows("--metric", "gpu")
    assert rows["second_part"]["total_gpu_seconds"] == approx(1.5, abs=0.4)
    assert rows["second_part"]["peak_gpu_memory_bytes"] == 900 * MIB
    assert rows.get("first_part", {}).get("total_gpu_seconds", 0) < 0.35
    assert run.samples("second_part", "--metric", "gpu") == approx(
        100 * rows["second_part"]["total_gpu_seconds"], abs=2
    )
    text = profctl("report", run.folder).stdout
    assert "coarse estimate" in text and "node: GPU 0 (Double)" in text
    (task,) = run.tasks()
    assert (
        task["estimated_gpu_seconds"] == approx(1.5, abs=0.5) and task["max_gpu_memory_mb"] == 900
    )
    assert max(value for _, value in run.counter("GPU 0 use (%)")) == 80


@pytest.mark.parametrize("quirk", ["hopper", "none"])
def test_activity_is_there_where_the_device_has_it(lab, act, quirk):
    driver, job = Driver(lab), act("idle")
    driver.act(quirk, f"process {job.pid} 300 80")
    found = counters(lab.watch(job, 0.8))
    names = ["gpu_sm_activity", "gpu_tensor_activity", "gpu_memory_bandwidth"]
    means = [found[name, "0", None]["mean"] for name in names if (name, "0", None) in found]
    assert means == (approx([0.4, 0.2, 0.1]) if quirk == "hopper" else [])


def test_use_by_an_mps_server_or_an_unknown_pid_is_shown_as_such(lab, act):
    driver, job = Driver(lab), act("idle")
    server = lab.start(
        shutil.copy(shutil.which("sleep"), lab.folder / "nvidia-cuda-mps-server"), 60
    )
    driver.act(f"process {server.pid} 300 60", "process 999999 100 10")
    run = lab.watch(job, 1.2)
    others = [c for c in run.report()["counters"] if c["name"] == "gpu_use_by_others"]
    assert {c["gpu"]["user"]: round(c["mean"], 3) for c in others} == {
        f"the MPS server, for its clients (pid {server.pid})": 0.6,
        "a process that cannot be placed (pid 999999)": 0.1,
    }
    assert "MPS server" in profctl("report", run.folder).stdout


def test_a_thread_that_spins_for_a_result_waits_for_the_gpu(lab, python):
    library = lab.folder / "libspin.so"
    compile_c(sys.executable, "spin.c", library, "-shared", "-fPIC")
    driver, job = Driver(lab), lab.target(python, "fetching.py", library)
    driver.act(f"process {job.pid} 300 80")
    run = lab.watch(job, 1.5)
    waiting = run.rows("--where", "wait=GPU", "--state", "blocked")
    assert waiting["fetch"]["self_seconds"] > 0.2 and "compute" not in waiting


def test_under_mig_there_is_memory_but_no_use(lab, act):
    driver, job = Driver(lab), act("idle")
    driver.act("mig", f"process {job.pid} 300 50")
    run = lab.watch(job, 0.8)
    found = counters(run)
    assert {key for key in found if key[1] != "1"} == {
        ("gpu_power", "0", None),
        ("gpu_memory", "0/2", None),
        ("gpu_memory", "0/2", job.pid),
    }
    assert "cannot tell how busy each process keeps GPU 0/2" in messages(run)


def test_what_is_unsupported_is_absent_and_not_zero(lab, act):
    driver, job = Driver(lab), act("idle")
    driver.act("no-power", "no-memory", "no-samples", f"process {job.pid} 300 50")
    found = counters(lab.watch(job, 0.8))
    assert not [
        key for key in found if key[0] == "gpu_power" or key == ("gpu_memory", "0", job.pid)
    ]
    assert found["gpu_use", "0", job.pid]["mean"] == approx(0.5)  # it is alone on the device


@pytest.mark.parametrize(
    ("fault", "words"),
    [("lost", "lost GPU 0"), pytest.param("hung", "the driver hung", marks=pytest.mark.full)],
)
def test_a_failing_driver_is_reported_and_delays_no_sample(lab, act, fault, words):
    driver, job = Driver(lab), act("idle")
    driver.act(f"process {job.pid} 300 50")
    coordinator = lab.coordinator()
    agent = coordinator.agent("node", job.pid, flags=["--once"])
    coordinator.wait_for_ticks("node", 50)
    driver.act(fault)
    wait_for(lambda: words in str(coordinator.status()["findings"]), "the notice")
    coordinator.stop()
    assert agent.wait(10) == 0
    (node,) = coordinator.run.summary["nodes"]
    assert node["flushed"] and node["gap_seconds"] == 0
    assert counters(coordinator.run)["gpu_use", "0", None]["mean"] == approx(0.5)


def make_container(lab, *minors):
    """A command line's start, under which /dev has the files of these GPUs."""
    files = " ".join(f"/dev/nvidia{name}" for name in [*minors, "-uvm"])
    script = f"""mkdir -p dev && mount --rbind /dev dev && mount -t tmpfs none /dev &&
        ln -s $PWD/dev/* /dev && touch {files} && echo && read _"""
    holder = lab.start("unshare", "--mount", "sh", "-c", script)
    assert holder.stdout.readline(), holder.log()
    return ["nsenter", "--target", str(holder.pid), "--mount", f"--wd={lab.folder}"]


@pytest.fixture
def container(lab, isolated):
    return make_container(lab, 0)


def using(container, *names):
    opens = " ".join(f"{9 - i}</dev/nvidia{name}" for i, name in enumerate(names))
    return [*container, "sh", "-c", f'exec "$@" {opens}', "-"]


@pytest.mark.parametrize(
    ("ours", "opened", "is_said"),
    [
        ([], ["-uvm", 1], True),
        pytest.param([0], ["-uvm", 1], True, marks=pytest.mark.full),
        pytest.param([0, 1], ["-uvm", 1], False, marks=pytest.mark.full),
        pytest.param([], [1], False, marks=pytest.mark.full),  # as nvidia-smi does
    ],
)
def test_a_gpu_that_a_job_uses_and_the_agent_lacks_is_reported(
    lab, act, isolated, ours, opened, is_said
):
    job = act("idle", prefix=using(make_container(lab, 1), *opened))
    run = lab.watch(job, 0.1, prefix=make_container(lab, *ours))
    assert ("cannot see a GPU that a job uses" in messages(run)) == is_said


@pytest.mark.full
def test_so_is_one_that_the_driver_denies_it(lab, act, isolated):
    Driver(lab).act("denied")
    both, coordinator = make_container(lab, 0, 1), lab.coordinator()
    agent = coordinator.agent("node", act("idle", prefix=using(both, "-uvm", 1)).pid, prefix=both)
    wait_for(lambda: "cannot see a GPU" in agent.log(), "the notice")


@pytest.mark.full
@pytest.mark.parametrize(
    ("jobs", "quirk", "uuids"),
    [
        ([1], "none", {"GPU-a"}),
        ([0], "lost", {"GPU-b"}),
        ([1], "mig", {"GPU-a", "MIG-a"}),
        ([], "none", set()),
    ],
)
def test_job_gpus_leaves_out_those_of_other_containers(lab, act, isolated, jobs, quirk, uuids):
    Driver(lab).act(quirk, "process 999999 300 50")
    job = act("idle", prefix=make_container(lab, *jobs))
    run = lab.watch(job, 1.5, prefix=make_container(lab, 0, 1), env={"PROFCOORD_JOB_GPUS": 1})
    assert {counter["gpu"]["uuid"] for counter in counters(run).values()} == uuids
    assert run.summary["nodes"][0]["gpus"] == len(jobs)
    assert "lost GPU" not in messages(run)


@pytest.mark.full
@pytest.mark.parametrize("pids", ["ours", "the host's", "mixed-pids", "ambiguous"])
def test_in_a_container(lab, act, container, pids):
    with_cuda = using(container, "-uvm")
    driver, job, bystander = (
        Driver(lab),
        act("idle", prefix=with_cuda),
        act("idle", prefix=container),
    )
    # The host's pid is, by chance, that of another process in here.
    number = job.pid if pids in ("ours", "mixed-pids") else bystander.pid
    driver.act(pids, f"process {number} 300 50", *["process 999999 1 1"] * (pids == "ambiguous"))
    run = lab.watch(job, 1.5, others=[bystander.pid], prefix=container)
    owned = {(name, pid): c["peak"] for (name, _, pid), c in counters(run).items() if pid}
    if pids == "ambiguous":
        assert not owned and "the host's PID namespace" in messages(run)
    else:
        assert owned == {("gpu_use", job.pid): 0.5, ("gpu_memory", job.pid): 300 * MIB}


def test_gpus_that_cannot_be_read_are_reported(lab, act, container):
    job = act("idle")
    assert "libnvidia-ml.so.1" in messages(lab.watch(job, 0.3, prefix=container))
    driver = Driver(lab)
    driver.act("mismatch")
    assert "version mismatch" in messages(lab.watch(job, 0.5, prefix=container))
    assert "GPU" not in messages(lab.watch(job, 0.3))  # it has no device files


@pytest.mark.full
@pytest.mark.parametrize("before", ["mismatch", "lost", "mig"])
def test_gpus_that_are_mended_or_repartitioned_are_read_again(lab, act, container, before):
    driver, job, coordinator = Driver(lab), act("idle"), lab.coordinator()
    driver.act(before)
    coordinator.agent("node", job.pid, prefix=container)
    coordinator.wait_for_ticks("node", 1)
    driver.act(f"process {job.pid} 300 50")
    wait_for(lambda: ("gpu_memory", "0", None) in counters(coordinator.run), "the whole card")


@pytest.mark.full
def test_a_driver_that_is_installed_after_the_agents_start_is_found(lab, act, container):
    driver, job, coordinator = Driver(lab), act("idle"), lab.coordinator()
    driver.act("none")
    library = lab.folder / "libnvidia-ml.so.1"
    hidden = library.rename(lab.folder / "hidden")
    agent = coordinator.agent("node", job.pid, prefix=container)
    wait_for(lambda: library.name in agent.log(), "the notice")
    hidden.rename(library)
    wait_for(lambda: counters(coordinator.run), "the GPUs", 120)


def test_with_no_gpus_the_library_is_not_loaded(lab, act):
    driver, job, coordinator = Driver(lab), act("idle"), lab.coordinator()
    driver.act("none")
    agents = {
        gpus: coordinator.agent(f"with{gpus}", job.pid, flags=["--gpus", gpus]) for gpus in (0, 2)
    }
    for gpus, agent in agents.items():
        coordinator.wait_for_ticks(f"with{gpus}", 1)
        assert ("libnvidia-ml" in Path(f"/proc/{agent.pid}/maps").read_text()) == bool(gpus)
