"""The link, from a client that has only docs/protocol.md and another implementation of Noise."""

import hashlib
import socket
import struct

import pytest
from noise.connection import NoiseConnection

from support.processes import TOKEN

PROLOGUE = b"PC\x01"
HELLO, WELCOME, SEALED, DENIED = b"\x01", b"\x02", b"\x03", b"\x04"
PROBE = b"\x1a\x02\x08\x2a"  # Request{probe: {sent_ns: 42}}


class Client:
    def __init__(self, address):
        host, port = address.split(":")
        self.socket = socket.create_connection((host, int(port)), timeout=10)
        self.stream = self.socket.makefile("rb")
        self.socket.sendall(b"\0SP\0\0\x30\0\0")  # nng's greeting, as REQ
        assert self.stream.read(8) == b"\0SP\0\0\x31\0\0"

    def ask(self, message):
        """The reply, or None if the coordinator hung up."""
        self.socket.sendall(struct.pack(">QI", len(message) + 4, 0x80000001) + message)
        size = self.stream.read(8)
        return self.stream.read(struct.unpack(">Q", size)[0])[4:] if size else None

    def greet(self, token):
        self.noise = NoiseConnection.from_name(b"Noise_NNpsk0_25519_ChaChaPoly_SHA256")
        self.noise.set_as_initiator()
        self.noise.set_prologue(PROLOGUE)
        self.noise.set_psks(hashlib.sha256(token.encode()).digest())
        self.noise.start_handshake()
        reply = self.ask(PROLOGUE + HELLO + self.noise.write_message())
        if reply[3:4] == WELCOME:
            self.noise.read_message(reply[4:])
        return reply[3:4]

    def seal(self, nonce, request):
        return PROLOGUE + SEALED + struct.pack("<Q", nonce) + self.noise.encrypt(request)

    def exchange(self, nonce, request):
        return self.noise.decrypt(self.ask(self.seal(nonce, request))[12:])


@pytest.fixture
def client(lab):
    coordinator = lab.coordinator()
    client = Client(coordinator.address)
    yield client
    client.stream.close()
    client.socket.close()
    coordinator.stop()


def test_the_link_is_noise(client):
    assert client.greet(TOKEN) == WELCOME
    reply = client.exchange(0, PROBE)
    assert reply[0] == PROBE[0] and reply[2:4] == PROBE[2:]


def test_another_token_or_version_is_denied(client):
    assert client.greet("x" * 16) == DENIED
    assert client.ask(b"PC\x09" + HELLO + bytes(48)) == PROLOGUE + DENIED


def test_a_replayed_request_ends_the_connection(client):
    client.greet(TOKEN)
    request = client.seal(0, PROBE)
    assert client.ask(request) and client.ask(request) is None


def test_what_is_not_the_protocol_ends_the_connection(client):
    assert client.ask(b"GET / HTTP/1.1") is None


def test_requests_that_make_no_sense_are_refused_with_the_cause(client):
    client.greet(TOKEN)
    assert b"must name its node" in client.exchange(0, b"\x0a\x00")
    assert b"another run" in client.exchange(1, b"\x12\x00")
    assert b"too old" in client.exchange(2, b"\x7a\x00")
    assert b"has not finished" in client.exchange(3, b"\x22\x02\x08\x02")
