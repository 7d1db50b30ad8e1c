"""Hosts that are network namespaces, and a relay that can delay, record or alter what passes."""

import contextlib
import itertools
import random
import socket
import struct
import subprocess
import threading
import time

HEAD = "10.77.0.1"
CABLES = "77"  # a group of links
_numbers = itertools.count(1)


def ip(*words, prefix=()):
    subprocess.run([*prefix, "ip", *map(str, words)], check=True)


def free_address(host="127.0.0.1"):
    with socket.create_server((host, 0)) as probe:
        return f"{host}:{probe.getsockname()[1]}"


class Host:
    """Has a cable to the test's own namespace, where the coordinator listens at HEAD."""

    def __init__(self, lab, name=None):
        number = next(_numbers)
        holder = lab.start("unshare", "--net", "--uts", "sh", "-c", "echo; read _")
        assert holder.stdout.readline(), holder.log()
        self.prefix = ["nsenter", "--target", str(holder.pid), "--net", "--uts"]
        self.cable, near, far = f"cable{number}", f"10.77.{number}.1", f"10.77.{number}.2"
        ip("link", "add", "name", self.cable, "type", "veth", "peer", "eth0", "netns", holder.pid)
        ip("link", "set", self.cable, "group", CABLES)
        ip("address", "add", f"{near}/24", "dev", self.cable)
        self.plug()
        ip("address", "add", f"{far}/24", "dev", "eth0", prefix=self.prefix)
        ip("link", "set", "eth0", "up", prefix=self.prefix)
        ip("route", "add", HEAD, "via", near, prefix=self.prefix)
        if name:
            subprocess.run([*self.prefix, "hostname", name], check=True)

    def unplug(self):
        """Neither end is told."""
        ip("link", "set", self.cable, "down")

    def plug(self):
        ip("link", "set", self.cable, "up")


def frame(message):
    return struct.pack(">I", len(message)) + message


def read_message(stream):
    """None once the other end has hung up."""
    with contextlib.suppress(ConnectionError):
        size = stream.read(4)
        return stream.read(struct.unpack(">I", size)[0]) if size else None


def connect(address):
    if address.startswith("abstract://"):
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(address.replace("abstract://", "\0"))
        return connection
    host, port = address.split(":")
    connection = socket.create_connection((host, int(port)), timeout=20)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


class Relay:
    """Passes each message through `up` or `down`, with its number on the connection."""

    def __init__(self, address, up=lambda _, message: message, down=lambda _, message: message):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self._accept, args=[address, up, down], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def _accept(self, address, up, down):
        with contextlib.suppress(OSError):
            while True:
                caller, callee = self.listener.accept()[0], connect(address)
                caller.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                for ends in [(caller, callee, up), (callee, caller, down)]:
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    @staticmethod
    def _pump(source, sink, change):
        with contextlib.suppress(OSError), source, source.makefile("rb") as stream:
            for number, message in enumerate(iter(lambda: read_message(stream), None)):
                sink.sendall(frame(change(number, message)))
            sink.shutdown(socket.SHUT_RDWR)


def delay(least, most):
    """For a relay."""
    return lambda _, message: time.sleep(random.uniform(least, most)) or message
