"""Interpreters however they were built, started and confined."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.needs import need_library, need_python
from support.runs import Run, record
from support.tools import (
    BIN,
    LAYOUT_VERSIONS,
    NOBODY,
    SYSTEM_PYTHON,
    TARGETS,
    VERSIONS,
    compile_c,
    forbidding,
    line_of,
    wait_for,
)


def assert_spinning(run):
    top = run.report("--by", "line")["rows"][0]
    assert (top["name"], top["line"]) == ("spin", line_of("acts.py", "spin"))


def test_every_version_at_once(lab, act, rounds):
    versions = rounds(LAYOUT_VERSIONS, VERSIONS)
    targets = {act("idle", python=need_python(version)).pid: version for version in versions}
    coordinator = lab.coordinator()
    coordinator.agent("node", *targets)
    coordinator.wait_for_ticks("node", 100)
    for pid, process in coordinator.processes("node").items():
        major, minor, patch = process["python"].split(".")
        assert f"{major}.{minor}{'t' * patch.endswith('t')}" == targets[pid]
    coordinator.stop()
    assert all(coordinator.run.samples("idle", "--pid", pid) > 50 for pid in targets)


def test_the_systems_stripped_static_python(lab, act):
    assert_spinning(lab.watch(act("busy", python=SYSTEM_PYTHON), 0.5))


# One that states its version in a symbol, and one that does not.
@pytest.mark.parametrize("release", ["3.9", "3.12"])
def test_python_embedded_as_a_shared_library(lab, act, release):
    python = need_python(release)
    shared = need_library(python, "libpython3.*.so.1.0")
    program = compile_c(
        python, "embedder.c", lab.folder / "server", shared, f"-Wl,-rpath,{shared.parent}"
    )
    assert_spinning(
        lab.watch(act("busy", python=program, env={"PYTHONHOME": shared.parents[1]}), 0.5)
    )


def test_python_embedded_in_a_stripped_program_that_exports_nothing(lab):
    archive = need_library(SYSTEM_PYTHON, "libpython3.*[0-9].a")
    flags = [archive, "-no-pie", "-s", "-lm", "-lz", "-lexpat"]
    program = compile_c(SYSTEM_PYTHON, "embedder.c", lab.folder / "server", *flags)
    assert b"_PyRuntime" not in subprocess.check_output(["nm", "-D", program])
    target = lab.start(
        program, "-c", "def inside():\n print(flush=True)\n while True: pass\ninside()"
    )
    assert target.stdout.readline()
    assert lab.watch(target, 0.5).report()["rows"][0]["name"] == "inside"


def test_a_library_loaded_late_and_then_deleted(lab):
    python = need_python("3.12")
    shared = need_library(python, "libpython3.*.so.1.0")
    copy = shutil.copy(shared, lab.folder)
    program = compile_c(
        python,
        "embedder.c",
        lab.folder / "server",
        f'-DLATE="{copy}"',
        f"-Wl,--disable-new-dtags,-rpath,{shared.parent}",
    )
    target = lab.target(program, "acts.py", "busy", env={"PYTHONHOME": shared.parents[1]})
    coordinator = lab.coordinator()
    coordinator.agent("node", target.pid)
    coordinator.wait_for_ticks("node", 1)
    assert not coordinator.processes("node")
    print(file=target.stdin, flush=True)
    assert target.stdout.readline()
    os.unlink(copy)
    wait_for(lambda: coordinator.nodes()["node"]["samples"], "samples")
    assert_spinning(lab.watch(target, 0.5))


@pytest.mark.parametrize("replaced", [False, True])
def test_an_interpreter_deleted_or_replaced_on_disk(lab, act, replaced):
    copy = shutil.copy(os.path.realpath(SYSTEM_PYTHON), lab.folder / "python3")
    target = act("busy", python=copy)
    os.unlink(copy)
    if replaced:
        shutil.copy("/bin/true", copy)
    assert_spinning(lab.watch(target, 0.5))


def test_a_process_in_other_user_mount_and_pid_namespaces(lab, act, python, isolated):
    # Its interpreter is at a path that exists only in there.
    home, mount = Path(python).resolve().parents[1], lab.folder / "mount"
    mount.mkdir()
    script = f'mount --bind {home} {mount} && exec {mount}/bin/{Path(python).resolve().name} "$@"'
    container = ["unshare", "-Urmpf", "--mount-proc", "--kill-child", "sh", "-c", script]
    run = lab.watch(act("states", python="sh", prefix=container), 1)
    assert set(run.threads()) == {"MainThread", "sleep", "lock", "io", "native"}
    assert run.samples("spin") > 50


def record_until_sampled(lab, folder, profctl, *job):
    run = Run(folder / "run")
    recorder = lab.start(*profctl, "record", "--out", run.folder, "--", *job, cwd=folder)
    assert recorder.stdout.readline(), recorder.log()
    wait_for(lambda: run.has_samples() and run.samples("spin") > 50, "the job's samples")
    recorder.stdin.close()
    assert recorder.wait(30) == 0, recorder.log()
    return run


def test_a_job_behind_launchers(lab):
    job = f"env A=1 nice {sys.executable} {TARGETS / 'acts.py'} until_told; true"
    assert_spinning(record_until_sampled(lab, lab.folder, [BIN / "profctl"], "sh", "-c", job))


def test_reading_through_proc_where_the_system_call_is_forbidden(lab, act):
    assert_spinning(lab.watch(act("busy"), 0.5, prefix=forbidding("process_vm_readv", lab.folder)))


@pytest.mark.parametrize(
    ("number", "words"),
    [("0x036300f0", "3.99.0 is not supported"), ("0x030e00b2", "3.14.0b2 is a pre-release")],
)
def test_an_unknown_version_is_refused_by_name(lab, number, words):
    program = compile_c(
        sys.executable, "impostor.c", lab.folder / "python", f"-DVERSION={number}", "-rdynamic"
    )
    target = lab.start(program)
    assert target.stdout.readline()
    run = record(lab.folder / "run", "--pid", target.pid, "--duration", 1, status=1)
    assert words in run.summary["nodes"][0]["processes"][0]["problem"]


def test_an_ordinary_user_records_a_command(lab, public):
    job = [SYSTEM_PYTHON, public / "acts.py", "until_told"]
    assert_spinning(record_until_sampled(lab, public, [*NOBODY, public / "profctl"], *job))


def meet_unreadable(lab, public, title, *flags):
    name, *words = title.split()
    code = "import time; print(flush=True); time.sleep(60)"
    rename = ["bash", "-c", 'exec -a "$0" "$@"', name]
    target = lab.start(*rename, SYSTEM_PYTHON, "-c", code, *words)
    coordinator = lab.coordinator(*flags)
    assert target.stdout.readline()
    lab.start(
        *NOBODY,
        public / "profagent",
        "--coordinator",
        coordinator.address,
        "--node",
        "node",
        "--pid",
        target.pid,
        cwd=public,
    )
    process = wait_for(lambda: coordinator.processes("node").get(target.pid), "the process")
    return coordinator, target, process["problem"]


@pytest.mark.parametrize(
    "title", ["python", "ray::train", "python flow.py step train --run-id 1 --task-id 2"]
)
def test_a_process_that_cannot_be_read_is_listed_with_cause_and_cure(lab, public, title):
    coordinator, target, problem = meet_unreadable(lab, public, title)
    assert "belongs to user 0" in problem and "CAP_SYS_PTRACE" in problem
    assert f"cannot read pid {target.pid}: {problem}" in coordinator.control("status").stdout
    assert problem in coordinator.control("dump", status=1).stderr


@pytest.mark.parametrize("flags", [[], ["--include", "ray-infra"]])
def test_unreadable_infrastructure_is_missed_only_if_it_was_asked_for(lab, public, flags):
    coordinator, _, problem = meet_unreadable(lab, public, "ray::DashboardAgent", *flags)
    assert problem and (problem in coordinator.control("status").stdout) == bool(flags)


def test_user_narrows_the_scope(lab, act, public):
    ours = act("idle")
    theirs = lab.start(*NOBODY, SYSTEM_PYTHON, public / "acts.py", "idle", cwd=public)
    assert theirs.stdout.readline()
    coordinator = lab.coordinator()
    coordinator.agent("node", ours.pid, theirs.pid, flags=["--user", "nobody"])
    coordinator.wait_for_ticks("node", 1)
    assert set(coordinator.processes("node")) == {theirs.pid}
