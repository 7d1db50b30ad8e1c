"""A thread for each kind of wait, which is its name. Prints what they wait on."""

import fcntl
import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time

server, quiet = socket.create_server(("127.0.0.1", 0)), socket.create_server(("127.0.0.1", 0))
callers = [socket.create_connection(server.getsockname()) for _ in range(2)]
callers[1].settimeout(1000)  # so that it waits in poll()
accepted, _ = server.accept()
child = subprocess.Popen(["sleep", "1000"], stdout=subprocess.PIPE)
path = os.path.abspath("held.lock")
holder, waiter = open(path, "w"), open(path)  # noqa: SIM115
fcntl.flock(holder, fcntl.LOCK_EX)

WAITS = {
    "recv": lambda: callers[0].recv(1),
    "poll": lambda: callers[1].recv(1),
    "served": lambda: accepted.recv(1),
    "accept": quiet.accept,
    "pipe": child.stdout.read,
    "child": child.wait,
    "flock": lambda: fcntl.flock(waiter, fcntl.LOCK_EX),
    "lock": threading.Event().wait,
    "sleep": lambda: time.sleep(1000),
    "pause": signal.pause,
    "select": lambda: select.select([quiet], [], []),
    "epoll": select.epoll().poll,
}
for name, wait in WAITS.items():
    threading.Thread(target=wait, name=name, daemon=True).start()
print("ready")
print(json.dumps([server.getsockname()[1], quiet.getsockname()[1], child.pid, path]), flush=True)
sys.stdin.readline()
