"""Help, and one clear line for each mistake."""

import re
import socket
import stat
import subprocess

import pytest

from support.tools import BIN, ROOT

HELP = subprocess.check_output([BIN / "profctl", "--help"], text=True)
COMMANDS = re.findall(r"^  (\w+) ", HELP, re.M)
PROGRAMS = ["profcoord", "profagent", *(f"profctl {command}" for command in COMMANDS)]


def run(lab, line, **options):
    program, *words = line.split()
    process = lab.start(BIN / program, *words, **options)
    output, _ = process.communicate(timeout=15)
    return process.returncode, output, process.log()


def assert_complains(result, status, words):
    assert result[:2] == (status, "") and result[2].count("\n") == 1 and words in result[2], result


@pytest.mark.parametrize("program", PROGRAMS)
def test_help_and_the_manual_name_the_same_options(lab, program):
    status, text, _ = run(lab, f"{program} --help")
    assert status == 0 and text.startswith(f"Usage: {program} ")
    manual = "".join(
        (ROOT / "docs" / name).read_text() for name in ["cli.md", "comparing.md", "memory.md"]
    )
    assert all(option in manual for option in re.findall(r"^[* ] (?:-\w, )?(--[\w-]+)", text, re.M))


@pytest.mark.parametrize("program", ["profcoord", "profagent", "profctl"])
def test_version(lab, program):
    assert re.fullmatch(rf"{program} \d+\.\d+\.\d+\n", run(lab, f"{program} --version")[1])


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("profcoord --node 3", 2, "unknown option --node"),
        ("profcoord --nodes ten", 2, "--nodes needs a whole number"),
        ("profcoord --nodes", 2, "--nodes needs a value"),
        ("profcoord --nodes -1", 2, "--nodes needs a whole number"),
        ("profcoord --nodes 2 --sample-gpu 3", 2, "more than --nodes"),
        ("profcoord --rate 0", 2, "--rate needs a number"),
        ("profcoord --duration soon", 2, "such as 90"),
        ("profcoord --include everything", 2, "ray-infra"),
        ("profcoord --listen head:99999", 2, "not an address"),
        ("profcoord --listen 127.0.0.1:0 --out /proc/run", 1, "/proc/run"),
        ("profagent --pid 4194000", 1, "there is no process 4194000"),
        ("profagent --pid 1 --user no-such-user", 2, "no user"),
        ("profctl", 2, "a command is missing"),
        ("profctl halt", 2, "unknown command 'halt'"),
        (
            "profctl status --coordinator 127.0.0.1:1",
            1,
            "cannot reach a coordinator at 127.0.0.1:1",
        ),
        ("profctl record", 2, "either --pid or -- COMMAND"),
        ("profctl record python job.py", 2, "a command goes after --"),
        ("profctl record --pid 4194000", 1, "there is no process 4194000"),
        ("profctl report", 2, "RUN is missing"),
        ("profctl report nowhere", 1, "cannot open the run nowhere"),
        ("profctl report .", 1, "give the folder that profcoord wrote"),
        ("profctl report . --from 2m --to 1m", 2, "--from must be before --to"),
        ("profctl export .", 2, "--format is missing"),
        ("profctl export . --format pdf", 2, "chrome, speedscope, flamegraph"),
    ],
)
def test_a_mistake_gets_one_line(lab, line, status, words):
    assert_complains(run(lab, line), status, words)
    assert not list(lab.folder.glob("profcoord-*"))


def test_a_command_that_cannot_run(lab):
    status, _, log = run(lab, "profctl record -- no-such-program")
    assert status == 127 and "cannot run no-such-program" in log


def test_a_port_that_is_busy_or_is_no_coordinator(lab):
    with socket.create_server(("127.0.0.1", 0)) as other:
        address = f"127.0.0.1:{other.getsockname()[1]}"
        assert_complains(run(lab, f"profcoord --listen {address}"), 1, "Address in use")
        assert_complains(run(lab, f"profctl stop --coordinator {address}"), 1, "no answer")


def test_a_folder_has_one_coordinator(lab):
    lab.coordinator()
    assert_complains(run(lab, "profcoord --listen 127.0.0.1:0 --out run"), 1, "another coordinator")


def test_settings_come_from_the_environment_and_flags_win(lab):
    settings = {"PROFCOORD_RATE": " 50Hz ", "PROFCOORD_PAUSED": "Yes", "PROFCOORD_NODES": ""}
    first = lab.coordinator(out="first", env=settings).control("status").stdout
    second = lab.coordinator("--rate=20", out="second", env=settings).control("status").stdout
    assert first.startswith("paused") and "at 50 Hz" in first and "at 20 Hz" in second
    assert_complains(run(lab, "profcoord", env={"PROFCOORD_RATE": "fast"}), 2, "PROFCOORD_RATE")


def test_the_default_address_and_a_generated_token_need_no_set_up(lab, act, isolated):
    del lab.environment["PROFCOORD_TOKEN"]
    agent = lab.start(BIN / "profagent", "--node", "node", "--once", "--pid", act("idle").pid)
    coordinator = lab.coordinator(listen="*")
    coordinator.wait_for_ticks("node", 1)
    file = lab.folder / ".config" / "profcoord" / "token"
    token = run(lab, "profctl token")[1]
    assert (
        token == file.read_text() and len(token) > 16 and stat.S_IMODE(file.stat().st_mode) == 0o600
    )
    assert run(lab, "profctl status --coordinator [::1]:7763")[0] == 0
    status, _, log = run(lab, "profctl stop")
    assert status == agent.wait(10) == 0
    assert "bootstrap.sh" in coordinator.process.log()
    assert token.strip() not in log + agent.log() + coordinator.process.log()


def test_an_ipv6_address_on_a_host_that_has_only_ipv4(lab, address):
    assert_complains(run(lab, "profctl status --coordinator [::1]:7763"), 1, "Address family")


def test_a_wrong_or_short_token(lab):
    line = f"profctl stop --coordinator {(coordinator := lab.coordinator()).address}"
    assert_complains(run(lab, line, env={"PROFCOORD_TOKEN": "x" * 16}), 1, "has another token")
    assert_complains(run(lab, line, env={"PROFCOORD_TOKEN": "short"}), 2, "16 to")
    assert_complains(run(lab, line, env={"PROFCOORD_TOKEN": None}), 1, "no token")
    assert coordinator.nodes() == {}
