"""The scripts, the installation, and the generated layouts."""

import hashlib
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.link import TOKEN
from support.needs import need_built, need_python
from support.tools import BIN, CACHE, ROOT, VERSIONS, wait_for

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


@pytest.mark.full
def test_the_layout_table_is_what_the_headers_give():
    folder = ROOT / "agent" / "cpython" / "layouts"
    command = [sys.executable, folder / "generate.py", *map(need_python, VERSIONS)]
    assert subprocess.check_output(command, text=True) == (folder / "table.inc").read_text()
