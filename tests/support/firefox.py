"""Debian's Firefox, through its Marionette protocol: Playwright drives only a build of its own."""

import contextlib
import json
import re
import shutil
import socket

from support.needs import need, need_isolation
from support.tools import wait_for


class Firefox:
    def __init__(self, stream):
        self.stream = stream
        self.receive()
        self.call("NewSession")
        self.call("SetWindowRect", width=1280, height=800)

    def receive(self):
        digits = b"".join(iter(lambda: self.stream.read(1), b":"))
        return json.loads(self.stream.read(int(digits)))

    def call(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.receive()
        assert not error, error
        return result

    def run(self, script, *arguments):
        return self.call("ExecuteScript", script=script, args=arguments)["value"]

    def settle(self):
        wait_for(lambda: self.run("return document.body.ariaBusy") == "false", "the page")

    def open(self, url):
        self.call("Navigate", url=url)
        self.settle()

    def text(self, selector):
        return self.run("return document.querySelector(arguments[0]).textContent", selector)

    def box(self, selector):
        return self.run(
            "return document.querySelector(arguments[0]).getBoundingClientRect().toJSON()", selector
        )

    def shows(self, selector):
        return 0 <= self.box(selector)["top"] < self.run("return innerHeight")

    def act(self, kind, actions):
        self.call("PerformActions", actions=[{"type": kind, "id": kind, "actions": actions}])
        self.settle()

    def press(self, keys):
        for key in keys:
            self.act("key", [{"type": way, "value": key} for way in ("keyDown", "keyUp")])

    def drag(self, selector, start, end):
        """Over shares of its width. Returns the seconds that are then selected."""
        self.run("document.querySelector(arguments[0]).scrollIntoView({block: 'center'})", selector)
        box = self.box(selector)
        first, last = (
            {"type": "pointerMove", "x": int(box["x"] + box["width"] * x), "y": int(box["y"] + 8)}
            for x in (start, end)
        )
        down, up = ({"type": way, "button": 0} for way in ("pointerDown", "pointerUp"))
        self.act("pointer", [first, down, last, up])
        return re.findall(r"(?:from|to)=([\d.]+)", self.run("return location.hash"))

    def click(self, selector):
        self.drag(selector, 0.5, 0.5)


@contextlib.contextmanager
def firefox(lab):
    need_isolation()  # it would call home
    program, profile = need(shutil.which("firefox-esr"), "Debian's firefox-esr"), lab.folder / "fox"
    profile.mkdir()
    (profile / "user.js").write_text('user_pref("marionette.port", 0);')
    lab.start(program, "--headless", "--marionette", "--profile", profile)
    port = profile / "MarionetteActivePort"
    wait_for(lambda: port.exists() and port.read_text(), "Firefox")
    with socket.create_connection(("127.0.0.1", int(port.read_text())), 120) as connection:
        yield Firefox(connection.makefile("rwb"))
