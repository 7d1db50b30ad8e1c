"""Starts and ends children as its input says, and answers each line with a pid and the time.

run ACT...       a new child that runs acts.py
reuse ACT...     ends the last child, and gives its pid to a new one
PID ACT...       a new child with that pid
"""

import ctypes
import os
import signal
import sys
import time

SYS_CLONE3 = 435
ACTS = os.path.join(os.path.dirname(__file__), "acts.py")


def fork_as(pid):
    wanted = ctypes.c_int(pid)
    fields = [0, 0, 0, 0, signal.SIGCHLD, 0, 0, 0, ctypes.addressof(wanted), 1]
    arguments = (ctypes.c_uint64 * len(fields))(*fields)
    return ctypes.PyDLL(None).syscall(
        SYS_CLONE3, arguments, ctypes.c_size_t(ctypes.sizeof(arguments))
    )


print(os.getpid(), flush=True)
child = None
for line in sys.stdin:
    verb, *act = line.split()
    if verb == "reuse":
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
    child = os.fork() if verb == "run" else fork_as(child if verb == "reuse" else int(verb))
    if child == 0:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        os.execv(sys.executable, [sys.executable, ACTS, *act])
    print(child, time.time(), flush=True)
