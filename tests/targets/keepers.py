"""Jobs that keep memory, by mistake or on purpose.

usage: keepers.py ACT
"""

import ctypes
import functools
import subprocess
import sys
import threading
import time

MIB = 1 << 20
KEPT = []


def spin(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        sum(range(1000))


def then_spin():
    keep = KEPT.append
    for _ in range(200):
        keep(b"k" * (4 * MIB))  # at then_spin
        spin(0.02)


def in_brief_threads():
    for _ in range(600):
        thread = threading.Thread(target=lambda keep=KEPT.append: keep(b"k" * (MIB // 4)))
        thread.start()
        thread.join()
        spin(0.01)


def beside_a_decoy():
    tables = {}
    for day in range(100):
        spin(len(b"s" * (60 * MIB)) and 0.02)
        tables[day] = b"k" * (2 * MIB)  # at beside_a_decoy
        time.sleep(0.02)


def in_c():
    allocate = ctypes.CDLL(None).malloc
    allocate.restype = ctypes.c_void_p
    for _ in range(300):
        ctypes.memset(allocate(MIB), 1, MIB)
        spin(0.02)


def outlived():
    subprocess.run([sys.executable, __file__, "then_spin"], check=True)
    time.sleep(12)


@functools.lru_cache(maxsize=150)
def tile(number):
    return b"t" * MIB


def filled_cache():
    for number in range(400):
        tile(number)
        spin(0.02)


def loaded_once():
    shards = []
    for _ in range(100):
        shards.append(b"d" * (2 * MIB))
        spin(0.035)
    spin(4)


def explode(size):
    blocks = []
    for _ in range(size):
        blocks.append(b"x" * (10 * MIB)), time.sleep(0.02)  # at explode


def dask(work):
    import dask.array
    import distributed

    dask.config.set({"distributed.scheduler.allowed-failures": 0})
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.Client(memory_limit="400MiB", **options) as client:
        if work == "explode":
            distributed.wait(client.map(explode, [2, 60, 3]))
            return
        table = dask.array.random.random((110, 1_000_000), chunks=(2, 1_000_000)).persist()
        for number in range(8):
            (table + number).sum().compute()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
