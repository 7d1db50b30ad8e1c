"""What the coordinator makes of messages, sound and otherwise."""

import pytest

from support.link import (
    COMMAND,
    DELIVERY,
    DENIED,
    HELLO,
    POLL,
    PROBE,
    PROLOGUE,
    WELCOME,
    Client,
    field,
    zstd_of_zeros,
)
from support.network import read_message

A_PROBE = field(PROBE, field(1, 42))


@pytest.fixture
def coordinator(lab):
    coordinator = lab.coordinator("--stop-timeout", 0.1)
    yield coordinator
    coordinator.control("stop", status=(0, 3))
    assert coordinator.process.wait(20) in (0, 3)


@pytest.fixture
def client(coordinator):
    with Client(coordinator.address) as client:
        yield client


def test_the_link_is_noise(client):
    assert client.greet() == WELCOME
    reply = client.exchange(A_PROBE)
    assert reply[0] == A_PROBE[0] and reply[2:4] == A_PROBE[2:]


def test_another_token_is_denied_and_gets_one_try(client):
    assert client.greet("x" * 16) == DENIED
    assert client.ask(PROLOGUE + HELLO + bytes(48)) is None


def test_another_version_is_told_ours(client):
    assert client.ask(b"PC\x09" + HELLO + bytes(48)) == PROLOGUE + DENIED


def test_a_replayed_request_ends_the_connection(client):
    client.greet()
    request = client.noise.encrypt(A_PROBE)
    assert client.ask(request) and client.ask(request) is None


def test_a_reflected_reply_ends_the_connection(client):
    client.greet()
    assert client.ask(client.ask(client.noise.encrypt(A_PROBE))) is None


def test_what_is_not_the_protocol_ends_the_connection(client):
    client.socket.sendall(b"GET / HTTP/1.1\r\n\r\n")
    assert read_message(client.stream) is None


@pytest.mark.parametrize(("is_known", "size"), [(False, 257), (True, (16 << 20) + 1)])
def test_an_oversize_message_is_refused_by_its_length_alone(client, is_known, size):
    if is_known:
        client.greet()
    client.socket.sendall(size.to_bytes(4, "big"))
    client.socket.settimeout(5)
    assert read_message(client.stream) is None


def test_requests_that_make_no_sense_are_refused_with_the_cause(client):
    client.greet()
    assert b"must name its node" in client.exchange(field(POLL, b""))
    assert b"another run" in client.exchange(field(DELIVERY, b""))
    assert b"too old" in client.exchange(field(15, b""))
    assert b"has not finished" in client.exchange(field(COMMAND, field(1, 2)))
    assert b"must say what" in client.exchange(field(COMMAND, field(1, 6)))


def test_a_decompression_bomb_is_refused_unopened(client):
    client.join("node")
    assert b"at most 16 MiB" in client.exchange(client.delivery(1, zstd_of_zeros(1 << 30)))
    receipt = client.exchange(client.delivery(1, zstd_of_zeros(1 << 20)))
    assert receipt.endswith(field(2, 1))
