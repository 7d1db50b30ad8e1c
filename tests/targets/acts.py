"""One behaviour for each test. Prints a line once it has begun.

usage: acts.py ACT [ARGUMENT...]

Slow imports are within the acts, since tests start this hundreds of times.
"""

import gc
import os
import signal
import sys
import threading
import time


def ready():
    print(os.getpid(), flush=True)


def start(name, function, *arguments):
    threading.Thread(target=function, name=name, args=arguments, daemon=True).start()


def spin(seconds=3600):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:  # at spin
        pass


def busy(seconds="3600"):
    ready()
    spin(float(seconds))


def clearing():
    """Nearly always in the C library."""
    import ctypes

    block = ctypes.create_string_buffer(4 << 20)
    ready()
    while True:
        ctypes.memset(block, 0, len(block))


def copying():
    """Deep in a recursion whose calls are short, and whose top never stands still."""
    import copy

    nest = []
    for _ in range(12):
        nest = [nest, {"a": [1, 2]}, nest.copy()[1:]]
    forest = [copy.deepcopy(nest) for _ in range(100)]
    ready()
    while True:
        copy_one_way(copy.deepcopy, forest)
        copy_another_way(copy.deepcopy, forest)


def copy_one_way(deepcopy, forest):
    deepcopy(forest)


def copy_another_way(deepcopy, forest):
    deepcopy(forest)


def phases(seconds, *_):
    """Announces each phase, and waits to be told to go on."""
    for phase in [first_part, second_part]:
        ready()
        sys.stdin.readline()
        phase(time.monotonic() + float(seconds))
    ready()
    sys.stdin.readline()


def until_told():
    start("listener", lambda: (sys.stdin.readline(), os._exit(0)))
    busy()


def idle():
    ready()
    time.sleep(3600)


def on_demand():
    """Idle until its input has a line; then busy, and says from when."""
    ready()
    sys.stdin.readline()
    print(time.time(), flush=True)
    spin()


def states():
    import hashlib

    lock = threading.Lock()
    lock.acquire()
    start("sleep", time.sleep, 3600)
    start("lock", lock.acquire)
    start("io", os.read, os.pipe()[0], 1)
    start("native", hashlib.pbkdf2_hmac, "sha256", b"", b"", 2**31 - 1)
    busy()


def three_native_threads():
    import hashlib

    for number in range(3):
        start(f"native-{number}", hashlib.pbkdf2_hmac, "sha256", b"", b"", 2**31 - 1)
    idle()


def napping(library):
    """A thread goes between work and sleep in C, so the GIL never stirs."""
    import ctypes

    start("napper", ctypes.CDLL(library).spin_and_nap)
    time.sleep(0.1)
    idle()


def hog():
    """Sleeps without letting go of the GIL."""
    import ctypes

    ready()
    ctypes.PyDLL(None).sleep(3600)


def hog_and_rival():
    """The same, while another thread wants the GIL, and seldom wakes to ask for it."""
    sys.setswitchinterval(1000)
    start("rival", lambda: [time.sleep(0.01) for _ in range(10**9)])
    hog()


def fight(seconds):
    """The GIL is not shared fairly, so each thread says what part of its life it went without."""
    import json

    waits = {}

    def fighter(number):
        born = before = time.monotonic()
        waited = 0
        while before < deadline:
            for _ in range(1000):
                pass
            now = time.monotonic()
            if latest[0] != number:
                latest[0] = number
                now = time.monotonic()  # the wait may have come after the first reading
                waited += now - before
            before = now
        waits[f"fighter {number}"] = waited / (before - born)

    time.sleep(0.5)  # for the agent to find this process
    latest, deadline = [None], time.monotonic() + float(seconds)
    threads = [threading.Thread(target=fighter, name=f"fighter {n}", args=[n]) for n in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    print(json.dumps(waits))


def collect():
    garbage = [[] for _ in range(300_000)]
    ready()
    while garbage:
        gc.collect()


def race(seconds=3600):
    """Coroutines that are over sooner than a read."""
    import shapes

    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        shapes.red_coroutines(8)
        shapes.blue_coroutines(8)


def racing(threads="1"):
    for number in range(1, int(threads)):
        start(f"racer {number}", race)
    ready()
    race()


def bursts(work="spin", work_seconds="0.0005", sleep_seconds="0.002"):
    """Works between sleeps. A signal asks for its share since the last."""
    begun, worked = time.monotonic(), 0

    def answer(*_):
        nonlocal begun, worked
        print(worked / (time.monotonic() - begun), flush=True)
        begun, worked = time.monotonic(), 0

    signal.signal(signal.SIGUSR1, answer)
    ready()
    while True:
        before = time.monotonic()
        globals()[work](float(work_seconds))
        took = time.monotonic() - before
        worked += took
        time.sleep(float(sleep_seconds))


def first_part(until):
    spin(until - time.monotonic())


def second_part(until):
    spin(until - time.monotonic())


def metronome(period):
    """Spends the first 30% of every period in one function, and the rest in another."""
    period = float(period)
    ready()
    while True:
        beat = time.monotonic() // period * period
        first_part(beat + 0.3 * period)
        second_part(beat + period)


def tasks():
    import asyncio

    async def serve(steps):
        while True:
            spin(0.001 * steps)
            await asyncio.sleep(0)

    async def main():
        ready()
        light = asyncio.create_task(serve(1), name="light")
        await asyncio.gather(light, asyncio.create_task(serve(3), name="heavy"))

    asyncio.run(main())


def suspensions():
    """When told to, runs some tasks, and prints how long each lasted."""
    import asyncio
    import json

    lengths = {}

    async def work(name, pause, rounds):
        born = time.monotonic()
        for _ in range(rounds):
            await asyncio.sleep(pause)
            spin(0.1)
        lengths[name] = time.monotonic() - born

    async def main():
        plans = [("late", 0.8, 1), ("often", 0.12, 6), ("twin", 0, 1), ("twin", 0, 1)]
        await asyncio.gather(*[asyncio.create_task(work(*plan), name=plan[0]) for plan in plans])

    ready()
    sys.stdin.readline()
    asyncio.run(main())
    print(json.dumps(lengths), flush=True)
    time.sleep(3600)


def crowd(size):
    threading.stack_size(256 << 10)
    for number in range(int(size)):
        start(f"sleeper {number}", time.sleep, 3600)
    busy()


def churning_crowd(size):
    start("churn", lambda: [start("brief", brief) or time.sleep(0.05) for _ in range(10**9)])
    crowd(size)


def restless():
    """Naps in one function after another, so that no two reads see the same stack."""
    naps = [eval("lambda: time.sleep(1e-4)") for _ in range(1000)]
    for number, nap in enumerate(naps):
        nap.__code__ = nap.__code__.replace(co_name=f"nap_{number}", co_qualname=f"nap_{number}")
    ready()
    for nap in naps * 10**3:
        nap()


def plunge(depth):
    return plunge(depth - 1) if depth else busy()


def abyss():
    sys.setrecursionlimit(10**6)
    plunge(500_000)


def brief():
    spin(0.05)


def churn():
    ready()
    for number in range(10**9):
        thread = threading.Thread(target=brief, name=f"brief {number}")
        thread.start()
        thread.join()


def subinterpreter(thread):
    """When told to, makes one, and then runs it from that thread."""
    name = "_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters"
    interpreters = __import__(name)
    code = "import os\ndef inside():\n os.write(1, b'in\\n')\n while True: pass\ninside()"

    def enter(one):
        time.sleep(0.1)
        interpreters.run_string(one, code)

    ready()
    sys.stdin.readline()
    if thread == "MainThread":
        enter(interpreters.create())
    start(thread, enter, interpreters.create())
    time.sleep(3600)


def traced():
    def tracer(*_):
        return tracer

    sys.settrace(tracer)
    busy()


def pool():
    import multiprocessing

    multiprocessing.get_context("forkserver").Process(target=busy).start()


def forked():
    if os.fork() == 0:
        busy()
    os.wait()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
