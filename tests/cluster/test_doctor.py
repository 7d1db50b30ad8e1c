"""Each fault is named, and where a test may run its cure, that works."""

import json
import os
import re
import socket
import subprocess
import sys

import pytest

from support.clocks import wrong_clock
from support.gpus import Driver
from support.link import TOKEN
from support.needs import need_root
from support.network import free_address
from support.runs import profctl
from support.tools import BIN, NOBODY, compile_c, forbidding, wait_for

ANY = [0, 1]  # what the machine itself lacks is not the test's business


def doctor(lab, *words, status=ANY, env=(), **options):
    environment = {k: str(v) for k, v in {**lab.environment, **dict(env)}.items() if v is not None}
    result = profctl("doctor", "--json", *words, status=status, env=environment, **options)
    checks = json.loads(result.stdout)["checks"]
    assert result.returncode == any(check["result"] == "failed" for check in checks)
    assert all(check["cure"] for check in checks if check["result"] == "failed")
    return {(check["node"], check["name"]): check for check in checks}


def here(lab, pid, *words, **options):
    checks = doctor(lab, "--pid", pid, *words, **options)
    return {name: check for (node, name), check in checks.items() if not node}


def test_a_sound_node_passes(lab, act):
    checks = here(lab, act("idle").pid, "--coordinator", lab.coordinator().address, status=0)
    assert checks["permission"]["message"].startswith("reads 1 Python process now")
    assert checks.keys() >= {"disk", "perf", "kernel", "gpu"}
    for name in ["permission", "python", "token", "coordinator", "clock", "version"]:
        assert checks[name]["result"] == "ok", checks[name]


def test_every_node_checks_itself_and_like_faults_are_told_once(lab, act):
    coordinator = lab.coordinator("--nodes", 1)
    job, spool = act("idle"), lab.folder / "it's gone"
    spool.mkdir()
    (lab.folder / "step").touch()
    coordinator.agent("a", job.pid, flags=["--spool", spool])
    coordinator.agent("b", job.pid, flags=["--spool", spool])
    coordinator.agent("late", job.pid, env=wrong_clock(lab, 0))
    wait_for(lambda: len(coordinator.nodes()) == 3, "the nodes")
    spool.rmdir()

    first, also, _, cure, *rest = coordinator.control("doctor", "--all", status=1).stdout.split(
        "\n"
    )
    assert first.startswith("failed   disk") and f"cannot write in {spool}" in first
    assert also.startswith("  Also on ") and "ok       permission  on 3 nodes" in rest
    subprocess.run(cure.replace("sudo ", ""), shell=True, check=True)

    checks = doctor(lab, "--all", "--coordinator", coordinator.address, status=0)
    assert checks["a", "clock"]["result"] == checks["coordinator", "store"]["result"] == "ok"
    assert "s behind the coordinator's" in checks["late", "clock"]["message"]


@pytest.mark.full
def test_a_node_that_is_gone_fails(lab, act):
    coordinator = lab.coordinator()
    agent = coordinator.agent("gone", act("idle").pid)
    coordinator.wait_for_ticks("gone", 1)
    agent.kill()
    wait_for(lambda: not coordinator.nodes()["gone"]["connected"], "its loss")
    checks = doctor(lab, "--all", "--coordinator", coordinator.address, status=1)
    assert "did not answer" in checks["gone", "agent"]["message"]
    assert "no node 'other'" in coordinator.control("doctor", "--node", "other", status=1).stderr


@pytest.mark.full
@pytest.mark.parametrize("token", [None, "short", "another-token-than-its-own"])
def test_the_cure_brings_the_right_token(lab, act, token):
    config = lab.folder / "head"
    (config / "profcoord").mkdir(parents=True)
    (config / "profcoord/token").write_text(TOKEN)
    job, file = act("idle"), lab.folder / "the token; $(x)"
    if token:
        file.write_text(token)
    words = ["--coordinator", lab.coordinator().address, "--token-file", file]
    checks = here(lab, job.pid, *words, status=1)
    assert (checks["coordinator"]["result"], checks["token"]["result"]) == ("ok", "failed")

    environment = {"PATH": f"{BIN}:{os.defpath}", "XDG_CONFIG_HOME": str(config)}
    subprocess.run(checks["token"]["cure"], shell=True, check=True, env=environment)
    assert here(lab, job.pid, *words)["token"]["message"] == "the coordinator takes it"


@pytest.mark.full
def test_a_read_only_token_checks_this_node_alone(lab, act):
    address = lab.coordinator().address
    token = profctl("token", "--read-only", env=lab.environment).stdout.strip()
    lab.environment["PROFCOORD_TOKEN"] = token
    checks = here(lab, act("idle").pid, "--coordinator", address)
    assert (checks["token"]["result"], checks["clock"]["result"]) == ("warning", "ok")
    refused = profctl("doctor", "--all", "--coordinator", address, env=lab.environment, status=1)
    assert "read-only" in refused.stderr


@pytest.mark.full
def test_the_coordinator_tells_of_an_agent_that_it_turns_away(lab, act):
    coordinator = lab.coordinator()
    coordinator.agent("stray", act("idle").pid, env={"PROFCOORD_TOKEN": "another-token-than-its"})

    def check():
        checks = doctor(lab, "--all", "--coordinator", coordinator.address, status=1)
        assert "none has joined" in checks["", "agent"]["message"]
        return checks.get(("coordinator", "callers"))

    assert "token" in wait_for(check, "a denial")["message"]


@pytest.mark.full
def test_no_coordinator_is_a_failure_only_if_one_is_named(lab, act, isolated):
    job, address = act("idle"), free_address()
    alone = here(lab, job.pid, env={"PROFCOORD_TOKEN": None}, status=0)
    assert (alone["coordinator"]["result"], alone["token"]["result"]) == ("warning", "ok")

    cure = here(lab, job.pid, "--coordinator", address, status=1)["coordinator"]["cure"]
    started = lab.start(BIN / cure.split()[0], *cure.split()[1:])
    wait_for(lambda: "listening" in started.log(), "the coordinator")
    assert here(lab, job.pid, "--coordinator", address)["coordinator"]["result"] == "ok"


@pytest.mark.full
def test_a_name_that_cannot_be_looked_up_is_not_blamed_on_a_firewall(lab, act, isolated):
    check = here(lab, act("idle").pid, "--coordinator", "head.invalid")["coordinator"]
    assert check["cure"].startswith("hostname -I")


@pytest.mark.full
def test_a_port_that_is_silent_fails(lab, act):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1]
        check = here(lab, act("idle").pid, "--coordinator", f"127.0.0.1:{port}")["coordinator"]
    assert check["result"] == "failed" and str(port) in check["cure"]


@pytest.mark.full
def test_another_users_job_needs_privilege(lab, act, public):
    job = act("idle")
    command = [*NOBODY, public / "profctl", "doctor", "--pid", str(job.pid)]
    printed = lab.start(*command, env={"HOME": public}, cwd=public)
    first, _, cure, *_ = printed.stdout.read().split("\n")
    assert printed.wait() == 1
    assert first.startswith("failed   permission  cannot read 1 of 1") and "user 0" in first
    assert cure.split() == ["sudo", "-E", str(public / "profagent"), f"--pid={job.pid}"]


@pytest.mark.full
def test_a_full_disk_fails(lab, act):
    need_root()
    mount = f'mount -t tmpfs -o size=1m none {lab.folder}/small && exec "$@"'
    (lab.folder / "small").mkdir()
    prefix = ["unshare", "--mount", "sh", "-c", mount, "-"]
    checks = here(lab, act("idle").pid, prefix=prefix, env={"TMPDIR": lab.folder / "small"})
    assert checks["disk"]["result"] == "failed" and "has 1 MiB free" in checks["disk"]["message"]


@pytest.mark.full
def test_an_unknown_python_fails(lab):
    flags = ["-DVERSION=0x036300f0", "-rdynamic"]
    job = lab.start(compile_c(sys.executable, "impostor.c", lab.folder / "python", *flags))
    assert job.stdout.readline()
    checks = here(lab, job.pid, status=1)
    assert "3.99" in checks["python"]["message"] and checks["permission"]["result"] == "ok"


@pytest.mark.full
@pytest.mark.parametrize(
    ("quirk", "is_sound", "words"),
    [("none", True, "answers"), ("mismatch", False, "NVML says"), ("hung", False, "not answered")],
)
def test_the_gpus_driver_is_asked(lab, act, quirk, is_sound, words):
    Driver(lab).act(quirk)
    check = here(lab, act("idle").pid)["gpu"]
    assert (check["result"] == "ok") == is_sound and words in check["message"]


@pytest.mark.full
def test_perf_that_is_refused_fails_only_a_run_that_needs_it(lab, act):
    job, jail = act("idle"), forbidding("perf_event_open", lab.folder)
    check = here(lab, job.pid, prefix=jail)["perf"]
    assert check["result"] == "warning" and check["cure"]

    coordinator = lab.coordinator("--native")
    coordinator.agent("jailed", job.pid, prefix=jail)
    coordinator.wait_for_targets("jailed")
    checks = doctor(lab, "--all", "--coordinator", coordinator.address, status=1)
    assert checks["jailed", "perf"]["result"] == "failed"


@pytest.mark.full
def test_a_coordinator_of_another_version_is_a_warning(lab, act):
    version = profctl("--version").stdout.split()[-1]
    other = re.sub(r"\d", "9", version)
    newer = lab.folder / "profctl"
    newer.write_bytes((BIN / "profctl").read_bytes().replace(version.encode(), other.encode()))
    newer.chmod(0o755)
    (lab.folder / "profagent").symlink_to(BIN / "profagent")
    words = ["doctor", "--pid", act("idle").pid, "--coordinator", lab.coordinator().address]
    process = lab.start(newer, *words)
    assert f"the coordinator is {version} and profctl {other}" in process.stdout.read()
    assert process.wait() == 0
