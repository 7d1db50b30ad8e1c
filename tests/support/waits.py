"""What the threads of tests/targets/waits.py must be found to wait on."""

import json

from support.tools import wait_for


def assert_each_wait_is_named(job, coordinator):
    """The job is being sampled, on a node called "node". This ends the run."""
    port, quiet_port, child, path = json.loads(job.stdout.readline())
    expected = {
        "recv": f"socket to 127.0.0.1:{port}",
        "poll": f"socket to 127.0.0.1:{port}",
        "served": "socket from 127.0.0.1",
        "accept": f"socket listening on 127.0.0.1:{quiet_port}",
        "pipe": f"pipe to sleep (pid {child})",
        "child": "child process",
        "flock": f"file {path}",
        "lock": "lock",
        "sleep": "sleep",
        "pause": "sleep",
        "select": "any of several descriptors",
        "epoll": "any of several descriptors",
    }
    coordinator.wait_for_ticks("node", 1)

    def waits():
        lines = coordinator.run.export("raw", "--group", "thread,wait").splitlines()
        return {tuple(line.split(";")[:2]) for line in lines}

    # Peers are looked up one at a time.
    wanted = {(f"thread:{name}", f"wait:{text}") for name, text in expected.items()}
    wait_for(lambda: waits() >= wanted, "every peer")
    coordinator.stop()
    assert coordinator.run.rows("--by", "wait").keys() >= set(expected.values())
