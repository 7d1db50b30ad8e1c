"""Heaps whose contents are known. Each says that it is ready, then waits or goes on changing."""

import collections
import functools
import gc
import random
import sys
import threading
import time

MIB = 1 << 20


class Row:
    def __init__(self, number):
        self.label = f"row {number:09d}"
        self.price = number + 0.5


class Slotted:
    __slots__ = ["payload"]


class Meta(type):
    pass


class Classy(metaclass=Meta):
    pass


class Node:
    pass


class Shelf:
    def __init__(self):
        self.rows = []


CACHE = Shelf()


def blobs(mib, size=1000):
    return [bytes([1]) * size for _ in range(mib * MIB // size)]


def ready():
    print(flush=True)
    sys.stdin.read()


def rows(count):
    CACHE.rows.extend(Row(i) for i in range(int(count)))
    ready()


def collected(count):
    """For each line that it is given, prints how long a full collection takes."""
    CACHE.rows.extend(Row(i) for i in range(int(count)))
    print(flush=True)
    for _ in sys.stdin:
        start = time.process_time()
        gc.collect()
        print(time.process_time() - start, flush=True)


def kinds():
    global CLASSY, LARGE, FLOATS
    CLASSY = [Classy() for _ in range(30000)]
    LARGE = [bytes([i]) * 3 * MIB for i in range(10)]
    FLOATS = [i + 0.25 for i in range(400000)]
    rows(100000)


def beside_a_stack():
    """The kernel puts the stack just below them, in what is then one range of memory."""
    global LARGE
    LARGE = [bytes([i]) * 3 * MIB for i in range(10)]
    threading.stack_size(16 * MIB)
    threading.Thread(target=time.sleep, args=[3600], daemon=True).start()
    ready()


def rows_and_blobs():
    """Some of each way to allocate, and few enough for an emulator."""
    global LARGE, SMALL
    # Just over 3 MiB, mimalloc would give each 3.5, all of which a huge page makes resident.
    LARGE, SMALL = [bytes([i]) * (3 * MIB - 128) for i in range(4)], blobs(8)
    rows(20000)


def churn(count):
    CACHE.rows.extend(Row(i) for i in range(int(count)))
    print(flush=True)
    while True:
        i = random.randrange(len(CACHE.rows))
        CACHE.rows[i] = Row(i)
        [str(j) for j in range(5)]


@functools.lru_cache(maxsize=None)
def remember(number):
    return bytes([2]) * 1000


def make_counter():
    seen = blobs(12)
    return lambda: len(seen)


def produce():
    pending = blobs(14)
    yield from pending


def serve(is_ready):
    batch = blobs(16)
    is_ready.set()
    time.sleep(1000)
    return batch


def places():
    global COUNTER, PRODUCER, SLOTTED, QUEUE, BY_CUSTOMER
    for i in range(10 * MIB // 1100):
        remember(i)
    COUNTER = make_counter()
    PRODUCER = produce()
    next(PRODUCER)
    is_ready = threading.Event()
    threading.Thread(target=serve, args=[is_ready], daemon=True).start()
    is_ready.wait()
    SLOTTED = Slotted()
    SLOTTED.payload = blobs(18)
    QUEUE = collections.deque(blobs(20))
    BY_CUSTOMER = {sys.intern("hunter2"): blobs(22), "other": "swordfish" * 1000}
    Shelf.everything = blobs(24)
    ready()


def assortment():
    """A little of everything."""
    global blobs

    def blobs(mib):
        return [Row(1), {1, 2}, {"a": (1, 2.0)}, bytes(mib * 10000), collections.deque(range(99))]

    places()


def unreached():
    import ctypes

    gc.disable()
    for blob in blobs(10):
        node = Node()
        node.itself, node.blob = node, blob
    for blob in blobs(20):
        ctypes.pythonapi.Py_IncRef(ctypes.py_object((blob, 1)))
    ready()


def freed():
    global KEPT
    KEPT = blobs(100, 2000)[::50]
    ready()


def native():
    import ctypes

    libc = ctypes.CDLL(None)
    libc.malloc.restype = ctypes.c_void_p
    for _ in range(60 * MIB // 4000):
        ctypes.memset(libc.malloc(4000), 1, 4000)
    ready()


def mapped(path):
    import mmap

    with open(path, "r+b") as file:
        of_a_file = mmap.mmap(file.fileno(), 0)
    of_a_file.find(b"absent")
    shared = mmap.mmap(-1, 40 * MIB)
    shared.write(bytes(40 * MIB))
    untouched = mmap.mmap(-1, 1000 * MIB, mmap.MAP_PRIVATE)
    untouched[0] = 1
    ready()


def arrays():
    global ARRAY, VIEWS, FRAME, TABLE, SLICES, NEVER_WRITTEN
    import numpy as np
    import pandas as pd
    import pyarrow as pa
    import pyarrow.compute

    ARRAY = np.ones(40 * MIB // 8)
    VIEWS = [ARRAY[i:] for i in range(100)]
    NEVER_WRITTEN = np.zeros(500 * MIB // 8)
    FRAME = pd.DataFrame({name: np.ones(10 * MIB // 8) for name in "abc"})
    TABLE = pa.table({"a": pyarrow.compute.add(pa.array(ARRAY[: 20 * MIB // 8]), 1)})
    SLICES = [TABLE.slice(i) for i in range(50)]
    ready()


def tensors():
    global TENSOR, VIEWS, LOSSES
    import torch

    TENSOR = torch.ones(40 * MIB // 4)
    VIEWS = [TENSOR[i:] for i in range(100)]
    weight = torch.ones(MIB // 4, requires_grad=True)
    LOSSES = [(weight * torch.rand(MIB // 4)).sum() for _ in range(30)]
    ready()


def grow():
    print(flush=True)
    while True:
        CACHE.rows.extend(Row(i) for i in range(1000))
        time.sleep(0.02)


globals()[sys.argv[1]](*sys.argv[2:])
