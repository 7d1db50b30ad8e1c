"""Parks a thread in each way that a frame evaluator or a tool can hide a frame.

usage: evaluated.py EVALUATOR.so
"""

import bdb
import ctypes
import sys
import threading
import time


def park():
    time.sleep(3600)


def compiling():
    pass


def copied(*calls):
    for call, *arguments in calls:
        call(*arguments)


def under_generator():
    yield park()


class Debugger(bdb.Bdb):
    def user_line(self, _):
        park()


def watched():
    pass


def monitor():
    sys.monitoring.use_tool_id(3, "test")
    sys.monitoring.register_callback(3, sys.monitoring.events.LINE, lambda *_: park())
    sys.monitoring.set_local_events(3, watched.__code__, sys.monitoring.events.LINE)
    watched()


WAYS = {
    "compiler": lambda: compiling(),
    "leaf": lambda: copied([time.sleep, 3600]),
    "caller": lambda: copied([park]),
    "nested": lambda: copied([copied, [next, under_generator()]]),
    "debugger": lambda: Debugger().runcall(copied, [print]),
}

if __name__ == "__main__":
    ctypes.PyDLL(sys.argv[1]).evaluator_install(ctypes.py_object(park))
    if sys.version_info >= (3, 12):
        WAYS["monitor"] = monitor
    for name, way in WAYS.items():
        threading.Thread(target=way, name=name, daemon=True).start()
    print(flush=True)
    park()
