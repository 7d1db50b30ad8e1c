"""The link, from only docs/protocol.md, link.proto and another implementation of Noise."""

import hashlib
import io
import itertools
import json

import zstandard
from noise.connection import NoiseConnection

from support.network import connect, frame, read_message

TOKEN = "a-token-for-the-tests"
PROLOGUE = b"PC\x01"
HELLO, WELCOME, DENIED = b"\x01", b"\x02", b"\x03"
POLL, DELIVERY, PROBE, COMMAND = 1, 2, 3, 4
STATUS, FLUSH, TOP, READ = 0, 5, 8, 11
ANSWER, SUMMARY, WORKING = 4, 1, 4
_instances = itertools.count(1)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def fixed(number, value):
    return varint(number << 3 | 1) + value.to_bytes(8, "little")


def read_varint(stream):
    low = stream.read(1)[0]
    return low if low < 128 else low & 127 | read_varint(stream) << 7


def fields(message):
    """By number, of a message that has only integers and bytes."""
    stream, found = io.BytesIO(message), {}
    while stream.tell() < len(message):
        key, value = read_varint(stream), read_varint(stream)
        found[key >> 3] = stream.read(value) if key & 7 == 2 else value
    return found


def handshake(token):
    noise = NoiseConnection.from_name(b"Noise_NNpsk0_25519_ChaChaPoly_SHA256")
    noise.set_as_initiator()
    noise.set_prologue(PROLOGUE)
    noise.set_psks(hashlib.sha256(token.encode()).digest())
    noise.start_handshake()
    return noise


class Client:
    def __init__(self, address):
        self.socket = connect(address)
        self.stream = self.socket.makefile("rb")
        self.instance = next(_instances)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stream.close()
        self.socket.close()

    def ask(self, message):
        """The reply, or None if the coordinator hung up."""
        self.socket.sendall(frame(message))
        return read_message(self.stream)

    def greet(self, token=TOKEN):
        self.noise = handshake(token)
        reply = self.ask(PROLOGUE + HELLO + self.noise.write_message())
        if reply[3:4] == WELCOME:
            self.noise.read_message(reply[4:])
            self.send(b"")
        return reply[3:4]

    def send(self, request):
        self.socket.sendall(frame(self.noise.encrypt(request)))

    def exchange(self, request):
        return self.noise.decrypt(self.ask(self.noise.encrypt(request)))

    def command(self, verb, *nodes):
        """The summary that answers it."""
        self.send(field(COMMAND, field(1, verb) + b"".join(field(5, n.encode()) for n in nodes)))
        while True:
            reply = fields(self.noise.decrypt(read_message(self.stream)))
            assert ANSWER in reply, reply
            if WORKING not in (answer := fields(reply[ANSWER])):
                return json.loads(zstandard.decompress(answer[SUMMARY]))

    def poll(self, name):
        return field(POLL, field(1, field(2, name.encode()) + fixed(5, self.instance)))

    def join(self, name):
        self.greet()
        plan = self.exchange(self.poll(name))
        self.run = int.from_bytes(plan[3:11], "little")

    def delivery(self, sequence, batch, oldest=0):
        numbers = field(3, sequence) + field(4, sequence) + field(9, 10**7) + field(13, oldest)
        body = fixed(1, self.run) + fixed(2, self.instance) + numbers
        return field(DELIVERY, body + field(10, b"") + field(11, batch))


def zstd_of_zeros(size):
    """A frame of blocks that each repeat one byte 128 Ki times."""
    count = size >> 17
    blocks = [(1 << 20 | 2 | (i == count - 1)).to_bytes(3, "little") + b"\0" for i in range(count)]
    return b"\x28\xb5\x2f\xfd\xe0" + size.to_bytes(8, "little") + b"".join(blocks)
