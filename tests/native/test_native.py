"""--native, on an extension whose call chains are known, and on real libraries."""

import json
import platform
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

from support.native import BUSY, CUT, assert_nested, build, chains, share, start
from support.runs import Run, profctl, record
from support.tools import (
    NOBODY,
    SYSTEM_PYTHON,
    TARGETS,
    forbidding,
    pinned,
    wait_for,
)


def test_python_and_c_are_interleaved(lab, python):
    run = lab.watch(start(lab, "nested", python=python), 0.5, "--native", "--rate", 300)
    assert_nested(run)
    assert not [s for s in chains(run) if re.search("Py|_start;|start_thread", s)]


def test_in_the_systems_stripped_python_from_every_kind_of_call(lab):
    run = lab.watch(start(lab, "operators", python=SYSTEM_PYTHON), 1, "--native", "--rate", 500)
    lines = Counter()
    for frames, count in run.stacks():
        lines[frames[1].line] += count * (frames[-1].name == BUSY[-1])
    assert sum(count > 10 for count in lines.values()) == 10, lines


def test_with_frame_pointers_which_a_blocked_thread_does_not_tell(lab):
    job = start(lab, "nested", flags=["-fno-omit-frame-pointer"])
    assert_nested(lab.watch(job, 0.5, "--native"))


@pytest.mark.full
def test_a_thread_that_is_blocked_in_a_leaf(lab):
    run = lab.watch(start(lab, "parked"), 0.3, "--native")
    caller = "[unknown caller]" if platform.machine() == "aarch64" else "wait_in_leaf"
    assert share(run, ["parked", "park", "above_leaf", caller, "syscall"], of="parked") > 0.5


def test_a_thread_that_waits_for_a_cpu_keeps_its_native_frames(lab, act):
    for _ in range(3):
        act("busy", prefix=pinned(0))
    assert_nested(lab.watch(start(lab, "nested", prefix=pinned(0)), 1, "--native", "--rate", 500))


def test_an_incomplete_unwind_is_marked_and_keeps_both_ends(lab):
    run = lab.watch(start(lab, "opaque"), 0.5, "--native")
    assert share(run, ["<module>", "opaque", CUT, "kernel"], of="opaque") > 0.8

    run = lab.watch(start(lab, "abyss"), 0.5, "--native")
    names = chains(run).most_common(1)[0][0].split(";")
    assert (names.count("plunge"), names.count(CUT), names[-1]) == (301, 1, BUSY[-1])
    assert names[-9:-4] == ["plunge", "call_back", "relay", "<lambda>", "plunge"]


@pytest.mark.full
def test_numpy_and_zlib(lab):
    job = lab.target(sys.executable, "natives.py", "libraries", env={"OPENBLAS_NUM_THREADS": 2})
    run = lab.watch(job, 2, "--native", "--rate", 500)
    assert share(run, ["compress", "deflate"], of="compress") > 0.5
    assert share(run, ["PyArray_Sort"], of=";sort") > 0.5
    assert any("dgemm" in stack and "<module>" not in stack for stack in chains(run))  # the pool
    assert any(re.search("multiply;.*dgemm", stack) for stack in chains(run))
    assert any(re.search(r"deflate;libz\.so[.\d]*\+0x", stack) for stack in chains(run))
    # A line's time is its own, whatever C does it.
    assert run.rows("--by", "line")["libraries.<locals>.compress"]["self_seconds"] > 0.1
    assert run.rows()["deflate"]["native"]
    assert any(event["name"] == "deflate" for event in run.events("native"))
    frames = json.loads(run.export("speedscope"))["shared"]["frames"]
    assert "line" not in next(frame for frame in frames if frame["name"] == "deflate")


def test_a_library_and_a_thread_that_come_later_in_another_mount_namespace(lab, isolated):
    """The library is stripped. Its debug file, like itself, is only in there."""
    library = build(sys.executable, lab.folder, "-g", "-Wl,--build-id=0xab0123456789cdef")
    subprocess.run(
        ["objcopy", "--only-keep-debug", library, "chain.debug"], cwd=lab.folder, check=True
    )
    subprocess.run(["strip", library], check=True)
    (lab.folder / "inside").mkdir()
    # /usr/lib/debug may not exist, and we may not make it: so an overlay adds it.
    script = """mount -t tmpfs none inside && cd inside && mkdir -p debug/.build-id/ab &&
        cp ../chain.so . && cp ../chain.debug debug/.build-id/ab/0123456789cdef.debug &&
        mount -t overlay none -o lowerdir=$PWD:/usr/lib /usr/lib && exec "$@" """
    job = lab.target(
        sys.executable, "natives.py", "late", prefix=["unshare", "-m", "sh", "-c", script, "-"]
    )
    coordinator = lab.coordinator("--native")
    coordinator.agent("node", job.pid)
    coordinator.wait_for_ticks("node", 1)
    print(file=job.stdin, flush=True)
    coordinator.wait_for_ticks("node", 100)
    coordinator.stop()
    stack = chains(coordinator.run, "--group", "thread", "--state", "running").most_common(1)[0][0]
    assert stack == "thread:pool;pool_worker;outer;inner;" + BUSY[-1]


def test_a_stripped_library_gives_offsets(lab):
    library = build(sys.executable, lab.folder)
    symbols = subprocess.check_output(["nm", library], text=True)
    offset = int(re.search(r"(\w+) t inner\n", symbols)[1], 16)
    subprocess.run(["strip", library], check=True)
    run = lab.watch(lab.target(sys.executable, "natives.py", "nested"), 1, "--native")
    assert run.samples(f"chain.so+{offset:#x}") > 40


def test_an_ordinary_user_has_native_frames(lab, public):
    build(SYSTEM_PYTHON, public)
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("this kernel keeps perf from ordinary users")
    job = lab.start(*NOBODY, SYSTEM_PYTHON, public / "natives.py", "nested", cwd=public)
    assert job.stdout.readline()
    command = ["record", "--native", "--out", "run", "--duration", 0.5, "--pid", job.pid]
    assert lab.start(*NOBODY, public / "profctl", *command, cwd=public).wait(30) == 0
    assert_nested(Run(public / "run"))


def test_where_perf_is_forbidden(lab):
    job, jail = start(lab, "nested"), forbidding("perf_event_open", lab.folder)
    run = lab.watch(job, 0.5, "--native", prefix=jail)
    assert share(run, ["outermost", "<lambda>", "between", "innermost"], of="<module>") > 0.9
    (finding,) = [f for f in run.summary["findings"] if "perf_event_open" in f["message"]]
    assert "--native=ptrace" in finding["message"]
    assert_nested(lab.watch(job, 0.5, "--native=ptrace", prefix=jail))


def test_perf_never_stops_the_job(lab):
    job = start(lab, "opaque")
    status = Path(f"/proc/{job.pid}/status")
    before = re.search(r"\nvoluntary_ctxt_switches.*", status.read_text())[0]
    assert lab.watch(job, 0.5, "--native", "--rate", 1000).samples("kernel") > 100
    assert before + "\n" in status.read_text()


def test_killing_a_tracing_agent_leaves_the_job_running_with_every_signal(lab, rounds):
    job = lab.target(sys.executable, "natives.py", "signalled")
    coordinator = lab.coordinator("--native=ptrace", "--rate", 20000)
    status = Path(f"/proc/{job.pid}/status")

    def is_traced():
        return any("TracerPid:\t0" not in status.read_text() for _ in range(500))

    for number in range(rounds(3, 15)):
        agent = coordinator.agent(f"node{number}", job.pid)
        wait_for(is_traced, "the job to be traced")
        time.sleep(number / 1000)
        agent.kill()
        assert job.poll() is None, job.log()
        assert not re.search(r"State:\t[tT]", status.read_text())


def test_a_traced_command_keeps_its_exit_status(lab):
    code = "import sys; sum(range(10**7)); sys.exit(7)"
    record(
        lab.folder / "run",
        "--native=ptrace",
        "--rate",
        5000,
        "--",
        sys.executable,
        "-c",
        code,
        status=7,
    )


def test_a_process_without_python_only_on_request(lab):
    job = lab.start(shutil.which("sha256sum"), "/dev/zero")
    flags = ["--native", "--include", "all", "--duration", 0.5]
    record(lab.folder / "run", "--pid", job.pid, *flags, status=1)
    run = lab.watch(job, 0.5, "--native", "--include", "non-python")
    assert run.processes()[job.pid]["role"] == "non-python"
    assert sum(count for stack, count in chains(run).items() if "sha256sum+0x" in stack) > 30
    refusal = profctl("record", "--include", "raylet", "--pid", job.pid, status=2, cwd=lab.folder)
    assert "add --native" in refusal.stderr


def test_a_launcher_that_becomes_python(lab):
    job = f"sleep 0.3; exec {sys.executable} {TARGETS / 'acts.py'} busy 0.6"
    run = record(lab.folder / "run", "--native", "--include", "non-python", "--", "sh", "-c", job)
    assert run.samples("spin") > 30 and run.samples("nanosleep") > 10
