"""Agents and their coordinator: choosing nodes, stopping, and carrying on."""

import json
import os
import shutil
import signal
import socket
import sys

import pytest

from support.link import TOKEN
from support.network import free_address
from support.runs import Run
from support.tools import BIN, wait_for


def join(coordinator, name, target, *flags):
    agent = coordinator.agent(
        name, target.pid, flags=["--gpus", int(name.startswith("gpu")), *flags]
    )
    wait_for(lambda: coordinator.nodes().get(name, {}).get("connected"), name)
    return agent


def test_five_and_five_of_sixteen_are_chosen_and_a_lost_one_is_replaced(lab, act):
    coordinator = lab.coordinator("--nodes", 10, "--sample-gpu", 5)
    agents = {f"{kind}{n}": None for kind in ("cpu", "gpu") for n in range(8)}
    agents = {name: join(coordinator, name, act("idle")) for name in agents}
    join(coordinator, "head", act("idle"), "--head")
    chosen = {"head", *(f"{kind}{n}" for kind in ("cpu", "gpu") for n in range(5))}
    assert coordinator.sampled() == chosen
    coordinator.wait_for_ticks("gpu2", 1)

    agents["gpu2"].kill()
    agents["cpu1"].terminate()
    wait_for(
        lambda: coordinator.sampled() == chosen - {"gpu2", "cpu1"} | {"gpu5", "cpu5"},
        "replacements",
    )
    coordinator.wait_for_ticks("gpu5", 1)
    complaint = coordinator.stop(status=3).stderr
    assert "node gpu2 did not answer" in complaint and "cpu1 did not" not in complaint
    with_samples = {n["name"] for n in coordinator.run.summary["nodes"] if n["samples"]}
    assert with_samples == chosen | {"gpu5", "cpu5"}
    assert set(coordinator.run.rows("--by", "node")) == with_samples


def test_empty_places_are_lent_and_returned(lab, act):
    target = act("idle")
    coordinator = lab.coordinator("--nodes", 3, "--sample-gpu", 2, "--lend-after", 1)
    for name in ["cpu0", "cpu1", "cpu2", "cpu3"]:
        join(coordinator, name, target)
    wait_for(lambda: coordinator.sampled() == {"cpu0", "cpu1", "cpu2"}, "the loan")
    join(coordinator, "gpu0", target)
    assert coordinator.sampled() == {"cpu0", "cpu1", "gpu0"}
    coordinator.stop()


def test_stop_flushes_the_last_batch_and_fetches_the_run(lab, act):
    coordinator = lab.coordinator()
    agent = join(coordinator, "node", act("idle"), "--once")
    coordinator.wait_for_ticks("node", 1)
    result = coordinator.stop("--fetch", lab.folder / "copy")
    assert result.stdout == f"{socket.gethostname()}:{coordinator.run.folder}/timeline.pftrace\n"
    assert agent.wait(10) == 0
    names = {"recording.sqlite", "summary.json", "timeline.pftrace", "report.html"}
    assert {file.name for file in coordinator.run.folder.iterdir()} == names
    for name in names:
        assert (lab.folder / "copy" / name).read_bytes() == (
            coordinator.run.folder / name
        ).read_bytes()

    summary = coordinator.run.summary
    assert (
        summary["complete"] and summary["nodes"][0]["connected"] and summary["nodes"][0]["sampled"]
    )
    last = max(e.get("ts", 0) for e in json.loads(coordinator.run.export("chrome"))["traceEvents"])
    assert last / 1e6 > summary["seconds"] - 0.02


@pytest.mark.full
@pytest.mark.parametrize("how", ["interrupt", "terminate"])
def test_a_stop_by_signal_names_a_node_that_hangs(lab, act, how):
    coordinator = lab.coordinator("--stop-timeout", 2)
    join(coordinator, "well", act("idle"))
    hung = join(coordinator, "hung", act("idle"))
    os.kill(hung.pid, signal.SIGSTOP)
    coordinator.wait_for_ticks("well", 1)
    coordinator.process.send_signal(signal.SIGINT if how == "interrupt" else signal.SIGTERM)
    assert coordinator.process.wait(20) == 3
    assert "node hung did not answer" in coordinator.process.log()
    assert [n["flushed"] for n in coordinator.run.summary["nodes"]] == [True, False]
    assert b"idle" in (coordinator.run.folder / "timeline.pftrace").read_bytes()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_agent_flushes_on_a_signal_that_its_parent_blocked_and_ignored(lab, act, number):
    def deafen():
        signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [number])

    coordinator = lab.coordinator()
    agent = coordinator.agent("node", act("idle").pid, preexec_fn=deafen)
    coordinator.wait_for_ticks("node", 1)
    coordinator.wait_for_seconds(0.1)
    signalled_at = coordinator.status()["seconds"]
    agent.send_signal(number)
    assert agent.wait(10) == 0
    node = coordinator.nodes()["node"]
    assert node["flushed"] and node["samples"] > 0 and node["covered"][-1][1] > signalled_at - 0.05
    coordinator.stop()


def test_an_agent_waits_for_a_token_then_a_coordinator_then_the_next(lab, act):
    address, file = free_address(), lab.folder / "token"
    command = [BIN / "profagent", "--coordinator", address, "--node", "node", "--token-file", file]
    agent = lab.start(*command, "--pid", act("idle").pid)
    wait_for(lambda: "profctl token" in agent.log(), "advice")
    file.write_bytes(f"\ufeff  {TOKEN} \r\n\r\n".encode())
    for out in ["first", "second"]:
        coordinator = lab.coordinator(out=out, listen=address)
        coordinator.wait_for_ticks("node", 1)
        coordinator.stop()
        assert (
            0
            < coordinator.run.report("--state", "all")["seconds"]
            <= coordinator.run.summary["seconds"] + 0.05
        )
    assert agent.poll() is None


def test_a_killed_run_is_readable_resumes_with_its_settings_and_is_never_overwritten(lab, act):
    address = free_address()
    first = lab.coordinator("--nodes", 1, "--rate", 200, listen=address)
    join(first, "chosen", act("idle"))
    join(first, "spare", act("idle"))
    first.wait_for_ticks("chosen", 1)
    lab.kill(first.process)
    assert first.run.samples("idle") > 0

    second = lab.coordinator(listen=address)
    second.wait_for_ticks("chosen", 1)
    assert second.sampled() == {"chosen"} and second.status()["settings"]["rate"] == 200
    second.stop()
    third = lab.start(BIN / "profcoord", "--out", "run", "--listen", address)
    assert third.wait(10) == 1 and "holds a finished run" in third.log()


def test_a_second_agent_of_the_same_name_is_told_why_it_is_refused(lab, act):
    target, coordinator = act("idle"), lab.coordinator()
    join(coordinator, "node", target)
    twin = coordinator.agent("node", target.pid)
    wait_for(lambda: "another --node" in twin.log(), "the refusal")
    assert len(coordinator.nodes()) == 1


def test_record_exits_as_its_command_does_and_leaves_it_its_streams(lab):
    code = (
        "import os, sys; print(input(), [k for k in os.environ if 'PROFCOORD' in k]); sys.exit(7)"
    )
    recorder = lab.start(
        BIN / "profctl", "record", "--", sys.executable, "-c", code, env={"PROFCOORD_TOKEN": None}
    )
    assert recorder.communicate("hello\n", timeout=30)[0] == "hello []\n"
    assert recorder.returncode == 7
    (folder,) = lab.folder.glob("profcoord-*")
    assert Run(folder).summary["state"] == "finished"
    assert not (lab.folder / ".config").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_record_passes_a_signal_to_its_command(lab, number):
    code = "print(flush=True)\nwhile True: pass"
    recorder = lab.start(
        BIN / "profctl", "record", "--out", "run", "--", sys.executable, "-c", code
    )
    assert recorder.stdout.readline()
    recorder.send_signal(number)
    assert recorder.wait(20) == -number
    assert Run(lab.folder / "run").summary["complete"]


def test_record_lets_its_command_outlive_the_duration(lab):
    recorder = lab.start(
        BIN / "profctl",
        "record",
        "--out",
        "run",
        "--duration",
        0.3,
        "--",
        sys.executable,
        "-c",
        "input()",
    )
    wait_for((lab.folder / "run" / "summary.json").exists, "the summary")
    recorder.communicate("\n", timeout=20)
    assert recorder.returncode == 0


def record_with_agent(lab, script, seconds, job):
    """The agent is that line of shell. Returns profctl's status."""
    profctl, agent = shutil.copy(BIN / "profctl", lab.folder), lab.folder / "profagent"
    agent.write_text(f"#!/bin/sh\n{script}\n")
    agent.chmod(0o755)
    flags = ["--out", "run", "--duration", seconds, "--pid", job.pid]
    return lab.start(profctl, "record", *flags).wait(20)


def test_record_samples_for_the_whole_duration_however_slowly_it_starts(lab, act):
    assert record_with_agent(lab, f'sleep 1.5; exec {BIN}/profagent "$@"', 1.2, act("idle")) == 0
    assert Run(lab.folder / "run").samples("idle") > 30


def test_record_ends_with_the_process_that_it_watches(lab, act):
    job, run = act("until_told"), Run(lab.folder / "run")
    recorder = lab.start(BIN / "profctl", "record", "--out", run.folder, "--pid", job.pid)
    wait_for(run.has_samples, "samples")
    job.stdin.close()
    assert recorder.wait(20) == 0
    assert run.samples("spin") > 20


def test_record_succeeds_though_its_own_signal_ends_its_agent(lab, act):
    assert record_with_agent(lab, f'{BIN}/profagent "$@"; exec sleep 600', 0.5, act("idle")) == 0
