"""Threads parked in stacks of every kind. A comment of the form `# at NAME` marks a line for tests.

usage: zoo.py [DEPTH]
"""

import asyncio
import ctypes
import os
import sys
import threading
import time

never = threading.Event()
arrivals = threading.Semaphore(0)


def park():
    arrivals.release()
    time.sleep(3600)  # at park


class Outer:
    class Inner:
        def method(self):
            def nested():
                park()  # at nested

            nested()  # at method


def größe_计算_𠀀():
    park()  # at unicode


def numbers():
    yield 1
    park()  # at numbers


def relay():
    yield from numbers()  # at relay


def consume():
    for _ in relay():  # at consume
        pass


def sleeping_generator():
    arrivals.release()
    yield time.sleep(3600)  # at sleeping_generator


def generator_as_leaf():
    list(sleeping_generator())  # at generator_as_leaf


def compare(_):
    park()  # at compare


def sorting_generator():
    yield sorted([1], key=compare)  # at sorting_generator


def through_c():
    next(sorting_generator())  # at through_c


async def fetch():
    park()  # at fetch


async def handle():
    await fetch()  # at handle


def event_loop(name):
    loop = asyncio.new_event_loop()
    loop.run_until_complete(loop.create_task(handle(), name=name))


def descend(depth):
    return descend(depth - 1) if depth else park()  # at descend


def fail():
    raise ValueError


def fail_inside():
    fail()


def after_exception():
    try:
        fail_inside()
    except ValueError:
        arrivals.release()
    time.sleep(3600)  # at after_exception


class Doomed:
    def __del__(self):
        park()  # at finalizer


def finalizing():
    Doomed()  # at finalizing


def far_lines():
    source = "def far():\n" + "    x = [1, 2]\n" * 300 + "\n" * 1000 + "    park()\n"
    names = {"park": park}
    exec(compile(source, "bad\udc80name;.py", "exec"), names)
    names["far"]()


def renamed():
    threading.current_thread().name = "after"
    park()


@ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)
def from_a_c_thread(_):
    park()


THREADS = {
    "nested": Outer.Inner().method,
    'ü "线程"\t🐍': größe_计算_𠀀,
    "generators": consume,
    "generator leaf": generator_as_leaf,
    "through C": through_c,
    "named task": lambda: event_loop("fetch-☃"),
    "unnamed task": lambda: event_loop(None),
    "deep": lambda: descend(int(sys.argv[1]) if sys.argv[1:] else 3000),
    "after exception": after_exception,
    "finalizer": finalizing,
    "far": far_lines,
    "before": renamed,
}

if __name__ == "__main__":
    sys.setrecursionlimit(10_000)
    threading.stack_size(16 << 20)
    for name, function in THREADS.items():
        threading.Thread(target=function, name=name, daemon=True).start()
    ctypes.CDLL(None).pthread_create(ctypes.byref(ctypes.c_ulong()), None, from_a_c_thread, None)
    for _ in range(len(THREADS) + 1):
        arrivals.acquire()
    print(os.getpid(), flush=True)
    never.wait()
