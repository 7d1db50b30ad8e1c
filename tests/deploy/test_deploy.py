"""The scripts, and the installation."""

import hashlib
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from profcoord import _programs
from support.link import TOKEN
from support.needs import need_built
from support.tools import BIN, CACHE, ROOT, wait_for

BOOTSTRAP = ROOT / "deploy" / "bootstrap.sh"


@pytest.fixture
def bootstrap(lab):
    pids = []

    def run(*words, script=BOOTSTRAP, **options):
        process = lab.start(script, *words, **options)
        # This returns only if the agent has let go of the script's output.
        output, _ = process.communicate(timeout=30)
        pids.extend(map(int, re.findall(r"as pid (\d+)", output)))
        return process.returncode, output + process.log()

    yield run
    for pid in pids:
        os.kill(pid, signal.SIGKILL)


def test_an_installed_bootstrap_starts_one_agent_and_returns(lab, act, bootstrap):
    prefix = lab.folder / "prefix"
    subprocess.run(
        ["cmake", "--install", BIN.parent, "--prefix", prefix], check=True, capture_output=True
    )
    assert {file.name for file in (prefix / "bin").iterdir()} == {
        "profagent",
        "profcoord",
        "profcoord-srun",
        "profctl",
    }
    coordinator = lab.coordinator()
    words = [coordinator.address, "--node", "node", "--pid", act("idle").pid]
    script = prefix / "share" / "profcoord" / "bootstrap.sh"
    status, output = bootstrap(*words, script=script)
    assert status == 0 and "is running as pid" in output
    coordinator.wait_for_ticks("node", 1)
    assert "running already" in bootstrap(*words, script=script)[1]


def test_bootstrap_downloads_an_agent_and_takes_a_token_file(lab, act, bootstrap):
    server = lab.start(sys.executable, "-u", "-m", "http.server", "-b", "127.0.0.1", "-d", BIN, 0)
    url = re.search(r"http://\S+/", server.stdout.readline())[0]
    digest = hashlib.sha256((BIN / "profagent").read_bytes()).hexdigest()
    (lab.folder / "my token").write_text(f"{TOKEN}\r\n")
    coordinator = lab.coordinator()
    words = [
        coordinator.address,
        "--node",
        "node",
        "--pid",
        act("idle").pid,
        "--token-file",
        "my token",
    ]
    options = {"env": {"PROFCOORD_TOKEN": None, "no_proxy": "127.0.0.1"}}

    status, output = bootstrap(*words, "--agent", url + "absent", **options)
    assert status == 0 and "cannot download" in output
    status, output = bootstrap(
        *words, "--agent", url + "profagent", "--sha256", "0" * 64, **options
    )
    assert status == 0 and "SHA-256" in output
    assert (
        bootstrap(*words, f"--agent={url}profagent", "--sha256", digest.upper(), **options)[0] == 0
    )
    wait_for(lambda: coordinator.nodes().get("node", {}).get("samples"), "samples")


@pytest.mark.parametrize("machine", ["x86_64", "aarch64"])
def test_bootstrap_picks_the_build_for_its_machine(lab, bootstrap, machine):
    def write_script(path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)

    sums = []
    for build in ["0.9.0-x86_64", "0.10.0-x86_64", "0.9.0-aarch64", "0.10.0-aarch64"]:
        says_its_name = f'[ "$1" = --version ] || {{ echo "this is {build}" >&2; exit 2; }}'
        write_script(lab.folder / "profagent/bin/profagent", says_its_name)
        tarball = Path(
            shutil.make_archive(lab.folder / f"profagent-{build}", "gztar", lab.folder, "profagent")
        )
        sums += ["--sha256", hashlib.sha256(tarball.read_bytes()).hexdigest()]
    write_script(lab.folder / "tools/uname", f"echo {machine}")

    def output(*words):
        return bootstrap("127.0.0.1:1", *words, env={"PATH": f"{lab.folder}/tools:/usr/bin"})[1]

    assert f"this is 0.10.0-{machine}" in output("--agent", ".", *sums)
    assert f"this is 0.9.0-{machine}" in output("--agent", "profagent-0.9.0-{machine}.tar.gz")
    assert "SHA-256" in output("--agent", ".", *sums[:2])
    assert f"has no profagent-*-{machine}.tar.gz" in output("--agent", "tools")


@pytest.mark.parametrize(
    ("words", "status", "complaint"),
    [
        ([], 2, "address must come first"),
        (["127.0.0.1:1", "--agent", "absent"], 1, "no agent at absent"),
        (["127.0.0.1:1", "--agent", BIN / "profagent", "--bogus"], 2, "unknown option --bogus"),
        (["127.0.0.1:1", "--agent", BIN / "profagent", "--pid", 4194000], 1, "no process 4194000"),
    ],
)
def test_bootstrap_names_a_mistake_and_fails_only_if_asked_to(bootstrap, words, status, complaint):
    for flags, expected in [([], 0), (["--strict"], status)]:
        found, output = bootstrap(*words, *flags)
        assert found == expected and complaint in output


def test_bootstrap_does_not_take_a_missing_flock_for_a_running_agent(lab, bootstrap):
    for name in ["bash", "cut", "mkdir", "rm", "sha256sum"]:
        (lab.folder / name).symlink_to(shutil.which(name))
    status, output = bootstrap("127.0.0.1:1", "--strict", env={"PATH": lab.folder})
    assert status == 1 and "needs flock" in output


def test_bootstrap_fails_no_boot_for_want_of_a_folder(bootstrap):
    status, output = bootstrap("127.0.0.1:1", env={"HOME": "/proc/nowhere"})
    assert status == 0 and "goes on without an agent" in output


@pytest.mark.full
def test_bootstrap_takes_the_agents_tarball(lab, act, bootstrap):
    coordinator = lab.coordinator()
    words = [coordinator.address, "--node", "node", "--pid", act("idle").pid, "--strict"]
    assert bootstrap(*words, "--agent", need_built("profagent-*.tar.gz"))[0] == 0
    coordinator.wait_for_ticks("node", 1)


@pytest.mark.full
def test_the_demo_s_first_finding_is_its_fault(lab, isolated):
    environment = {"XDG_CACHE_HOME": CACHE.parent, "HOME": Path.home()}
    demo = lab.start(ROOT / "deploy" / "demo.sh", env=environment)
    output, _ = demo.communicate(timeout=600)
    assert demo.returncode == 0, demo.log()
    assert "\n1. repeated-set-up: build_vocabulary " in output, output
    assert os.path.getsize(output.rsplit(": ", 1)[1].strip()) > 0


def test_shipped_programs_of_another_architecture_give_way_to_installed_ones(tmp_path, monkeypatch):
    header = bytearray((BIN / "profagent").read_bytes()[:64])
    header[18] ^= 0x3E ^ 0xB7  # x86-64 for arm64, or the other way
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/profagent").write_bytes(header)
    monkeypatch.setattr(_programs, "CARRIED", tmp_path)
    monkeypatch.setenv("PATH", str(BIN))
    assert _programs.find("profagent") == str((BIN / "profagent").resolve())
    monkeypatch.setenv("PATH", "")
    with pytest.raises(
        _programs.Error, match=f"install profcoord's wheel for {os.uname().machine}"
    ):
        _programs.find("profagent")
