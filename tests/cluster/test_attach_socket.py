"""An agent that a job has started: its socket, and its patience."""

import subprocess

from profcoord._cluster import make_attach
from support.needs import need_root
from support.tools import BIN, NOBODY, SYSTEM_PYTHON, wait_for

SHOUT = """if True:
    import socket, sys
    caller = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    caller.sendto(sys.argv[2].encode(), "\\0" + sys.argv[1])
"""


def test_an_attach_socket_admits_only_what_its_own_user_names(lab, act):
    need_root()
    first, second, third = (act("idle").pid for _ in range(3))
    socket_name, attach = f"door-{first}", make_attach()
    coordinator = lab.coordinator()
    agent = coordinator.agent("node", first, flags=["--door", socket_name])
    assert wait_for(lambda: attach(socket_name, first), "the socket") == agent.pid
    rival = coordinator.agent("rival", first, flags=["--door", socket_name])
    assert rival.wait() == 1 and "cannot open the socket" in rival.log()

    shouts = [(NOBODY, third), *(([], text) for text in ["", "-1", "0", "x", "9" * 99, 4194000])]
    for prefix, text in shouts:
        subprocess.run(
            [*prefix, SYSTEM_PYTHON, "-c", SHOUT, socket_name, str(text)], check=True, cwd="/"
        )
    assert attach(socket_name, second) == agent.pid
    coordinator.wait_for_ticks("node", 10)
    coordinator.stop()
    assert coordinator.run.processes().keys() == {first, second}


def test_an_agent_outlasts_its_patience_only_with_a_coordinator(lab, act):
    coordinator = lab.coordinator()
    agent = coordinator.agent("node", act("idle").pid, flags=["--patience", "1s"])
    coordinator.wait_for_ticks("node", 200)
    assert agent.poll() is None
    lab.kill(coordinator.process)
    assert agent.wait(20) == 3


def test_an_attach_socket_needs_a_scope(lab):
    agent = lab.start(BIN / "profagent", "--door", "a", "--check")
    assert agent.wait() == 2 and "--pid" in agent.log()
