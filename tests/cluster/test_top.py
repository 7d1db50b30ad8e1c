import fcntl
import json
import os
import pty
import select
import signal
import struct
import sys
import termios

import pytest

from support.gpus import Driver
from support.tools import BIN, wait_for

STEP = ["step", "train", "--run-id", "1", "--task-id", "2"]


def test_it_shows_nodes_tasks_lines_memory_and_gpus(lab):
    driver, job, idler = (
        Driver(lab),
        lab.target(sys.executable, "mix.py", "1 parse=600", *STEP),
        lab.start("sleep", 60),
    )
    driver.act(f"process {job.pid} 2000 60")
    coordinator = lab.coordinator("--nodes", 1)
    coordinator.agent("\x1b[31mgpu", job.pid)
    coordinator.wait_for_ticks("\x1b[31mgpu", 150)
    coordinator.agent("spare", idler.pid)
    coordinator.wait_for_targets("spare")

    top = json.loads(coordinator.control("top", "--json").stdout)
    assert [(n["state"], n["with_task"]) for n in top["nodes"]] == [("sampled", 1), ("standby", 0)]
    assert top["nodes"][0]["gpu_use"] == pytest.approx(0.3) and top["nodes"][0]["cores"] > 0
    (process,) = top["processes"]
    assert (process["pid"], process["task"], process["function"]) == (job.pid, "1/train/2", "parse")
    assert process["running"] == pytest.approx(1, abs=0.1) and process["memory_bytes"] > 1 << 20
    assert (process["gpu_use"], process["gpu_memory_bytes"]) == (0.6, 2000 << 20)
    assert (top["lines"][0]["function"], top["lines"][0]["task"]) == ("parse", "train")

    text = coordinator.control("top").stdout
    assert "1/train/2" in text and "parse (targets/mix.py:" in text and "\x1b" not in text
    assert "train" not in coordinator.control("top", "--node", "spare").stdout
    assert "has no node 'z'" in coordinator.control("top", "--node", "z", status=1).stderr


class Terminal:
    def __init__(self, lab, coordinator):
        self.keys, self.screen = pty.openpty()
        self.shown = b""
        self.resize(40)
        command = [BIN / "profctl", "top", "--coordinator", coordinator.address]
        self.top = lab.start(*command, stdin=self.screen, stdout=self.screen)

    def resize(self, rows):
        fcntl.ioctl(self.screen, termios.TIOCSWINSZ, struct.pack("4H", rows, 120, 0, 0))

    def read(self):
        while select.select([self.keys], [], [], 0.05)[0]:
            self.shown += os.read(self.keys, 1 << 16)
        return self.shown.decode()

    def frame(self):
        return self.read().rsplit("\x1b[J", 1)[-1]

    def echoes(self):
        return bool(termios.tcgetattr(self.screen)[3] & termios.ECHO)


@pytest.mark.parametrize("ending", ["q", "SIGTERM", "stop"])
def test_on_a_terminal_it_redraws_and_leaves_that_as_it_was(lab, ending):
    job = lab.target(sys.executable, "ranks.py", 20, 0, "stuck")
    coordinator = lab.coordinator()
    terminal = Terminal(lab, coordinator)
    wait_for(lambda: "No agent has joined" in terminal.frame(), "the first frame")
    assert not terminal.echoes()
    if ending == "q":
        coordinator.agent("node", job.pid)
        wait_for(lambda: terminal.frame().count("ranks.py") >= 21, "every process")
        terminal.resize(18)
        terminal.top.send_signal(signal.SIGWINCH)
        wait_for(lambda: "more" in terminal.frame(), "a shorter frame")
        assert terminal.frame().count("\n") < 18
        os.write(terminal.keys, b"q")
    elif ending == "SIGTERM":
        terminal.top.terminate()
    else:
        coordinator.stop()
    assert terminal.top.wait(10) == 0, terminal.top.log()
    assert terminal.echoes() and "\x1b[?1049l" in terminal.read()
