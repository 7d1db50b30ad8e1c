"""Profiles itself into run/.

usage: own_profile.py family SECONDS | failing | killed | OPTION=VALUE
"""

import os
import signal
import subprocess
import sys
import time

import profcoord


def spin(seconds):
    """Of CPU time, so that it lasts longer on a machine that also holds up the agent."""
    end = time.process_time() + float(seconds)
    while time.process_time() < end:
        pass


def here(seconds):
    spin(seconds)


def forked(seconds):
    spin(seconds)


def spawned(seconds):
    spin(seconds)


def family(seconds):
    before = dict(os.environ)
    with profcoord.profile("run", rate=100, label={"kind": "a b"}, native=False) as result:
        here(seconds)
        if not os.fork():
            forked(seconds)
            sys.exit()  # through the end of the block
        subprocess.run([sys.executable, __file__, "spawned", seconds], check=True)
        os.wait()
        try:
            os.wait()
        except ChildProcessError:
            print("no more children")
    assert dict(os.environ) == before
    print(result)


def failing():
    with profcoord.profile("run"):
        here(0.3)
        raise ValueError("planted")


def killed():
    with profcoord.profile("run"):
        here(0.3)
        os.kill(os.getpid(), signal.SIGKILL)


if "=" in sys.argv[1]:
    with profcoord.profile(**dict([sys.argv[1].split("=")])) as found:
        print("the job ran")
    print(found)
else:
    globals()[sys.argv[1]](*sys.argv[2:])
