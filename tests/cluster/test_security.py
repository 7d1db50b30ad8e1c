"""Strangers, impostors and meddlers, while a real agent carries on."""

import contextlib
import hmac
import os
import re
import resource
import shutil
import socket
import struct
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.link import COMMAND, FLUSH, PROLOGUE, READ, STATUS, TOKEN, TOP, WELCOME, Client, field
from support.network import Relay, connect, frame, read_message
from support.processes import memory_mib
from support.runs import profctl
from support.tools import BIN, IS_SANITIZED, ROOT, wait_for


def control_through(relay, lab, *words, **options):
    return profctl(*words, "--coordinator", relay.address, env=lab.environment, **options)


def test_a_wrong_token_can_neither_read_control_nor_add(lab, act):
    coordinator, wrong = lab.coordinator(), {"PROFCOORD_TOKEN": "x" * 16}
    agent = coordinator.agent("node", act("idle").pid, env=wrong)
    wait_for(lambda: "has another token" in agent.log(), "the agent's complaint")
    for command in ["status", "pause", "stop"]:
        result = profctl(command, "--coordinator", coordinator.address, env=wrong, status=1)
        assert "has another token" in result.stderr and not result.stdout
    assert coordinator.status()["state"] == "running" and not coordinator.nodes()
    assert "turned a caller away: it has another token" in coordinator.process.log()


def read_only_token():
    digest = hmac.new(TOKEN.encode(), b"profcoord read-only token", "sha256")
    return "read-only-" + digest.hexdigest()


def test_the_read_only_token_can_look_and_do_nothing_else(lab):
    coordinator, env = lab.coordinator(), {"PROFCOORD_TOKEN": read_only_token()}
    assert profctl("token", "--read-only", env=lab.environment).stdout == read_only_token() + "\n"
    assert "read-only already" in profctl("token", "--read-only", env=env, status=2).stderr
    where = ["--coordinator", coordinator.address]
    assert profctl("status", *where, env=env).stdout.startswith("running")
    assert "is read-only" in profctl("stop", *where, env=env, status=1).stderr
    with Client(coordinator.address) as viewer:
        viewer.greet(read_only_token())
        assert viewer.command(TOP)
        for verb in {*range(20)} - {STATUS, TOP, READ}:
            assert b"is read-only" in viewer.exchange(field(COMMAND, field(1, verb)))
    assert coordinator.status()["state"] == "running"


def test_read_only_callers_leave_room_for_the_others(lab):
    coordinator = lab.coordinator(prefix=["prlimit", "--nofile=256"])
    env, where = {"PROFCOORD_TOKEN": read_only_token()}, ["--coordinator", coordinator.address]
    with contextlib.ExitStack() as callers:
        for _ in range(32):
            viewer = callers.enter_context(Client(coordinator.address))
            viewer.greet(read_only_token())
            assert viewer.exchange(field(COMMAND, field(1, FLUSH)))
        assert "hung up" in profctl("status", *where, env=env, status=1).stderr
        coordinator.control("pause")
    wait_for(lambda: profctl("status", *where, env=env, status=(0, 1)).stdout, "room for a reader")


def test_a_recorded_conversation_does_nothing_when_replayed(lab):
    coordinator, heard = lab.coordinator(), []
    with Relay(
        coordinator.address, up=lambda _, message: heard.append(message) or message
    ) as relay:
        control_through(relay, lab, "pause")
    coordinator.control("resume")
    with Client(coordinator.address) as replayer:
        replayer.socket.sendall(b"".join(map(frame, heard)))
        list(iter(lambda: read_message(replayer.stream), None))
    assert len(heard) == 3 and coordinator.status()["state"] == "running"


@pytest.mark.parametrize(
    ("way", "number", "words", "state"),
    [
        ("up", 0, "another token", "running"),
        ("down", 0, "impostor", "running"),
        ("up", 2, "hung up", "running"),
        ("down", 1, "altered", "paused"),
    ],
)
def test_an_altered_message_is_never_acted_on(lab, way, number, words, state):
    def flip(at, message):
        return message[:-1] + bytes([message[-1] ^ (at == number)])

    coordinator = lab.coordinator()
    with Relay(coordinator.address, **{way: flip}) as relay:
        assert words in control_through(relay, lab, "pause", status=1).stderr
    assert coordinator.status()["state"] == state


@pytest.mark.parametrize("welcome", [lambda hello: hello[4:], lambda _: os.urandom(48)])
def test_a_false_coordinator_hears_only_a_hello(lab, act, welcome):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        agent = lab.start(BIN / "profagent", "--coordinator", address, "--pid", act("idle").pid)
        with listener.accept()[0] as connection, connection.makefile("rb") as stream:
            connection.sendall(frame(PROLOGUE + WELCOME + welcome(read_message(stream))))
            assert read_message(stream) is None
    wait_for(lambda: "may be an impostor" in agent.log(), "the agent's complaint")


def test_the_token_shows_nowhere_and_the_files_are_private(lab, act):
    target, wire = act("idle"), []
    coordinator = lab.coordinator(preexec_fn=lambda: os.umask(0))

    def tap(_, message):
        return wire.append(message) or message

    with Relay(coordinator.address, tap, tap) as relay:
        agent = coordinator.agent("node", target.pid, flags=["--coordinator", relay.address])
        coordinator.wait_for_ticks("node", 1)
        files = [coordinator.run.folder, *coordinator.run.folder.iterdir()]
        assert len(files) == 4 and not any(file.stat().st_mode & 0o077 for file in files)
        seen = [Path(f"/proc/{p.pid}/cmdline").read_bytes() for p in [agent, coordinator.process]]
        coordinator.stop()
    files = list(coordinator.run.folder.iterdir())
    assert not any(file.stat().st_mode & 0o077 for file in files)
    seen += [file.read_bytes() for file in [*files, *lab.folder.glob("*.log")]]
    assert not any(TOKEN.encode() in each for each in [*seen, *wire])
    assert not any(b"acts.py" in message for message in wire)


def probe_port(address, says, resets):
    """A health check that says FIN and then RST stops nng 1.5.2's own listener for good."""
    with contextlib.suppress(OSError), connect(address) as connection:
        connection.sendall(says)
        connection.shutdown(socket.SHUT_WR)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", resets, 0))


@pytest.mark.full
def test_probes_garbage_and_thousands_of_silent_callers_keep_nobody_out(lab, act):
    coordinator = lab.coordinator()
    agent = coordinator.agent("early", act("idle").pid)
    coordinator.wait_for_ticks("early", 1)
    before_mib = memory_mib(coordinator.process.pid, "VmHWM")
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    for i in range(600):
        probe_port(coordinator.address, os.urandom([0, 3, 5000][i % 3]), i % 2)
    with contextlib.ExitStack() as callers:
        silent = [callers.enter_context(connect(coordinator.address)) for _ in range(3000)]
        coordinator.agent("late", act("idle").pid)
        coordinator.wait_for_ticks("late", 1)
        # nng closes descriptors on a thread of its own.
        descriptors = f"/proc/{coordinator.process.pid}/fd"
        wait_for(lambda: len(os.listdir(descriptors)) < 1100, "the callers' descriptors to close")
        assert silent[0].recv(1) == silent[-1].recv(1) == b""
    assert IS_SANITIZED or memory_mib(coordinator.process.pid, "VmHWM") < before_mib + 16
    coordinator.stop()
    assert "lost the coordinator" not in agent.log()
    assert len(coordinator.process.log().splitlines()) < 20


def test_silent_callers_leave_descriptors_for_agents_and_files(lab, act):
    coordinator = lab.coordinator(prefix=["prlimit", "--nofile=256"])
    with contextlib.ExitStack() as callers:
        for _ in range(400):
            callers.enter_context(connect(coordinator.address))
        coordinator.agent("node", act("idle").pid)
        coordinator.wait_for_ticks("node", 1)
        coordinator.stop()


@pytest.mark.full
@pytest.mark.parametrize("reads", [True, False])
def test_a_peer_that_floods_delays_nobody_and_is_named_at_the_stop(lab, act, reads):
    coordinator = lab.coordinator("--stop-timeout", 1)
    agent = coordinator.agent("well", act("idle").pid)
    coordinator.wait_for_ticks("well", 1)

    def flood():
        with contextlib.suppress(OSError):
            while True:
                rogue.send(rogue.poll("rogue"))
                rogue.send(b"\x7a\x00")  # which is refused, so that replies pile up

    with Client(coordinator.address) as rogue:
        rogue.join("rogue")
        threading.Thread(target=flood, daemon=True).start()
        if reads:
            threading.Thread(target=rogue.stream.read, daemon=True).start()
        for _ in range(3):
            coordinator.wait_for_ticks("well", 1)
            coordinator.control("flush", "--node", "well", "--timeout", 2)
        assert "node rogue has not" in coordinator.control("flush", "--timeout", 1, status=3).stderr
        complaint = coordinator.stop(status=3).stderr
    assert "node rogue did not answer" in complaint and "node well did" not in complaint
    assert "lost the coordinator" not in agent.log()


def test_a_peer_that_reads_nothing_is_hung_up_on(lab):
    coordinator = lab.coordinator(listen=f"abstract://profcoord-test-{os.getpid()}")
    with Client(coordinator.address) as deaf, pytest.raises(ConnectionError):
        deaf.greet()
        while True:
            deaf.send(b"\x7a\x00")
    assert "does not read its replies" in coordinator.process.log()


@pytest.fixture(scope="module")
def certificate_folder(tmp_path_factory):
    """`ca` signs `server`, which is for localhost, and `client`. `other` signs itself."""
    folder = tmp_path_factory.mktemp("certificates")

    def make(name, subject, *signer):
        command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", subject]
        files = ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
        subprocess.run([*command, *files, *signer], cwd=folder, check=True, capture_output=True)

    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    make("ca", "/CN=ca")
    make("other", "/CN=other")
    make("server", "/CN=localhost", *signed, "-addext", "subjectAltName=DNS:localhost")
    make("client", "/CN=client", *signed)
    return folder


@pytest.fixture
def certificates(lab, certificate_folder):
    shutil.copytree(certificate_folder, lab.folder, dirs_exist_ok=True)


def identity(name):
    return ["--tls-cert", f"{name}.pem", "--tls-key", f"{name}.key"]


@pytest.mark.parametrize("is_mutual", [False, True])
def test_tls(lab, act, certificates, is_mutual):
    trust = ["--tls-ca", "ca.pem"]
    coordinator = lab.coordinator(
        *identity("server"), *trust * is_mutual, listen="tls+tcp://127.0.0.1:0"
    )
    by_number, port = coordinator.address, coordinator.address.rsplit(":", 1)[1]
    coordinator.address = f"tls+tcp://localhost:{port}"
    ours = [*trust, *identity("client") * is_mutual]

    def complaint(address, *flags, status=1):
        words = ["status", "--coordinator", address, *flags]
        return profctl(*words, env=lab.environment, cwd=lab.folder, status=status).stderr

    assert "--tls-ca" in complaint(coordinator.address, status=2)
    assert "--tls-ca" in complaint(coordinator.address, *ours, "--tls-ca", "other.pem")
    assert "that name" in complaint(by_number, *ours)
    assert "tls+tcp://" in complaint(f"localhost:{port}")
    if is_mutual:
        assert "--tls-cert" in complaint(coordinator.address, *trust)
        assert "--tls-cert" in complaint(coordinator.address, *trust, *identity("other"))

    coordinator.flags = ours
    coordinator.agent("node", act("idle").pid, flags=ours)
    coordinator.wait_for_ticks("node", 1)
    coordinator.stop("--fetch", "copy")
    assert (lab.folder / "copy" / "timeline.pftrace").exists() and coordinator.run.samples("idle")


def test_many_tls_handshakes_at_once(lab, certificates):
    coordinator = lab.coordinator(*identity("server"), listen="tls+tcp://127.0.0.1:0")
    coordinator.address = "tls+tcp://localhost:" + coordinator.address.rsplit(":", 1)[1]
    coordinator.flags = ["--tls-ca", "ca.pem"]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda _: coordinator.nodes(), range(32))) == [{}] * 32


@pytest.mark.parametrize("scheme", ["tcp", "tls+tcp"])
def test_the_link_may_be_closed_at_any_moment(lab, certificates, scheme):
    tool, rounds, preload = BIN.parent / "tests" / "close_link", 50, ""
    if not tool.exists():  # The portable build has no tools, but its nng has the races.
        tool, rounds = ROOT / "build" / "tests" / "close_link", 600
        libraries = subprocess.check_output(["ldd", BIN / "profagent"], text=True)
        preload = re.search(r"=> (\S+/libnng\S+)", libraries)[1]
    files = ["server.pem", "server.key", "ca.pem"] * (scheme != "tcp")
    env = {"LD_PRELOAD": preload, "MALLOC_PERTURB_": 165}
    process = lab.start(tool, rounds, f"{scheme}://localhost:0", *files, env=env)
    assert process.wait(120) == 0, process.log()
