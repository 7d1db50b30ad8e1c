"""Work below Python. usage: natives.py ACT [NUMBER], with chain.c built in the current folder."""

import itertools
import os
import sys
import threading
import time

import stepped

sys.path.insert(0, os.getcwd())
LONG = 3_000_000  # turns, of under a nanosecond


def ready():
    print("ready", flush=True)


def nested():
    """Python, C, Python and C again: on a CPU in one thread, and asleep in another."""
    import chain

    def innermost(turns):
        (chain.hold if turns else chain.release)(turns)  # at innermost

    def between(turns):
        innermost(turns)

    def outermost(turns):
        while True:
            chain.call_back(lambda: between(turns))  # at outermost

    threading.Thread(target=outermost, args=(0,), name="sleeper", daemon=True).start()
    time.sleep(0.05)
    ready()
    outermost(LONG)


def alternating(turns, is_stepped=False):
    """Two Python functions that look alike from below, each with a C function of its own."""
    import chain

    def to_left():
        chain.left(turns)

    def to_right():
        chain.right(turns)

    if not is_stepped:
        ready()
    for _ in stepped.rounds() if is_stepped else itertools.repeat(None):
        to_left()
        to_right()
        chain.left(turns)  # at left
        chain.right(turns)  # at right


def operators():
    """The interpreter calls C from many places."""
    import chain

    class Matrix:
        __matmul__ = __getitem__ = __contains__ = __lt__ = staticmethod(chain.hold)

        def __init__(self):
            chain.hold(LONG)

    def generate():
        yield chain.hold(LONG)

    ready()
    while True:
        matrix = Matrix()
        _ = matrix @ LONG
        _ = matrix[LONG]
        _ = LONG in matrix
        _ = matrix < LONG
        chain.hold(*[LONG])
        sorted([LONG], key=chain.hold)
        for _ in map(chain.hold, [LONG]):
            pass
        for _ in generate():
            pass
        list(generate())


def opaque():
    import chain

    ready()
    while True:
        chain.opaque(LONG)  # at opaque


def abyss():
    """A native stack that is too deep for a capture."""
    import chain

    def plunge(depth):
        return chain.call_back(lambda: plunge(depth - 1)) if depth else chain.hold(10**15)

    ready()
    plunge(300)


def late():
    ready()
    sys.stdin.readline()
    import chain

    chain.start_pool()
    sys.stdin.readline()


def parked():
    import chain

    ready()
    chain.park()


def dozing():
    import chain

    ready()
    sys.stdin.readline()
    chain.release(0)


def damaged():
    """With damaged.c built in the current folder."""
    import ctypes

    library = ctypes.PyDLL("./damaged.so")

    def to_sound():
        library.sound(ctypes.c_long(10 * LONG))

    def to_damaged():
        library.damaged(ctypes.c_long(10 * LONG))

    ready()
    while True:
        to_sound()
        to_damaged()


def libraries():
    import zlib

    import numpy

    def multiply(matrix):
        return matrix @ matrix

    def compress(data):
        return zlib.compress(data)

    def sort(matrix):
        return numpy.sort(matrix, axis=None, kind="stable")

    matrix = numpy.random.default_rng(0).random((500, 500))
    ready()
    while True:
        multiply(matrix)
        compress(matrix[:100].tobytes())
        sort(matrix[:200])


def tensors():
    import torch

    torch.set_num_threads(1)
    layers = torch.nn.Conv2d(3, 16, 3), torch.nn.GELU(), torch.nn.Flatten(), torch.nn.LazyLinear(64)
    model, batch = torch.nn.Sequential(*layers), torch.rand(32, 3, 32, 32)
    model(batch).sum().backward()
    ready()
    while True:
        model(batch).exp().sum().backward()


def signalled():
    """Counts the signals that it sends itself, and starts and ends threads all the while."""
    import signal

    signal.signal(signal.SIGUSR1, lambda *_: heard.append(1))
    ready()
    while True:
        heard = []
        for _ in range(200):
            signal.raise_signal(signal.SIGUSR1)
        thread = threading.Thread(target=sum, args=(range(300_000),))
        thread.start()
        thread.join()
        assert len(heard) == 200


globals()[sys.argv[1]](*map(int, sys.argv[2:]))
