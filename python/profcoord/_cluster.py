"""A coordinator and its agents, started from within a cluster."""

from __future__ import annotations

import contextlib
import os
import re
import secrets
import socket
import time
import zlib
from pathlib import Path
from typing import Any, Callable, NamedTuple

from profcoord import _programs
from profcoord._profile import START_SECONDS, finish
from profcoord._programs import Error
from profcoord._result import Result
from profcoord._subprocess import Subprocess


class Invitation(NamedTuple):
    address: str
    token: str
    key: str  # of the run, in the names of its agents' sockets


class Coordinator:
    """It finishes its run when this process ends."""

    def __init__(self, folder: Path, options: dict[str, Any]) -> None:
        self.folder = folder
        self._token_file = options.get("token_file")
        self._token = _programs.profctl("token", token_file=self._token_file).strip()
        self.key = secrets.token_hex(8)
        words = _programs.flags({"listen": "*:0", **options, "out": folder})
        self._program = Subprocess([_programs.find("profcoord"), *words])
        try:
            self._program.wait_for("To finish", START_SECONDS)
        except Error:
            self.close()
            raise
        self._listening = re.findall(r"listening on (\S+)", self._program.log())[0]
        self.started = time.time()

    def invitation(self, host: str) -> Invitation:
        """For those who know this machine by that name."""
        address = self._listening.replace("*", f"[{host}]" if ":" in host else host)
        return Invitation(address, self._token, self.key)

    def flush(self) -> None:
        address = self.invitation("localhost").address
        _programs.profctl("flush", coordinator=address, token_file=self._token_file)

    def finish(self) -> Result:
        return finish(self._program, self.folder)

    def close(self) -> None:
        self._program.close()


def attach_socket_name(key: str, scope: str) -> str:
    return f"profcoord-{key}-{scope}"


def make_attach() -> Callable[..., int | None]:
    """The function is pickled whole, so it works where this package is absent."""

    def attach(socket_name: str, pid: int, ray_job: str | None = None) -> int | None:
        """Asks an agent to sample a process. Returns the agent's id, or None if there is none."""
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as caller:
            caller.bind("")
            caller.settimeout(START_SECONDS)
            try:
                caller.connect(f"\0{socket_name}")
                caller.send(f"{pid} {ray_job or ''}".encode())
                return int(caller.recv(16))
            except ConnectionError:
                return None

    return attach


def join(invitation: Invitation, socket_name: str, pid: int, **options: Any) -> int:
    """Has the socket's agent sample the process, and starts it if need be. Returns its id."""
    attach = make_attach()
    found = attach(socket_name, pid, options.get("ray_job"))
    if found:
        return found
    fixed = {"coordinator": invitation.address, "door": socket_name, "pid": pid, "patience": "15m"}
    words = _programs.flags({**fixed, **options, "once": True, "quiet": True})
    variables = {"PROFCOORD_TOKEN": invitation.token, "PROFCOORD_TOKEN_FILE": ""}
    agent = Subprocess([_programs.find("profagent"), *words], variables, is_tied=False)
    deadline = time.monotonic() + START_SECONDS
    with contextlib.closing(agent):
        while True:
            # If it has ended, another may have opened the socket first.
            has_failed = agent.has_ended(0.005) or time.monotonic() > deadline
            found = attach(socket_name, pid, options.get("ray_job"))
            if found:
                return found
            if has_failed:
                raise Error(agent.log().strip() or "its agent does not answer")


def scope_of_this_process() -> str:
    """Containers may share their sockets, and not see each other's processes."""
    name = os.getenv("PROFCOORD_NODE") or socket.gethostname()
    return f"{os.stat('/proc/self/ns/pid').st_ino}-{zlib.crc32(os.fsencode(name))}"
