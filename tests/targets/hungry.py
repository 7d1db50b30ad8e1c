"""Ways to take memory. As a script, it prints a line and does one of them once it is given a line.

usage: hungry.py ACT [ARGUMENT...]
"""

import itertools
import mmap
import os
import signal
import sys
import threading
import time

MIB = 1 << 20


def take_array(mib, hold_seconds=0.5):
    import numpy

    array = numpy.ones(mib * MIB // 8)  # at take_array
    time.sleep(hold_seconds)
    return len(array)


def take_objects(mib, hold_seconds=0.5):
    # Each is a block of 128 bytes, and 8 in the list.
    objects = [bytes(95) for _ in range(mib * MIB // 136)]  # at take_objects
    time.sleep(hold_seconds)
    return len(objects)


def take_bytes(mib):
    return b"x" * (mib * MIB)  # at take_bytes


def take_slowly(mib):
    """Over many ticks, so that a late one holds little of it."""
    return bytes(itertools.repeat(1, mib * MIB))  # at take_slowly


def spin(seconds):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        pass


def leak():
    kept = []
    while True:
        kept.append(take_bytes(2))
        time.sleep(0.05)


def both_kinds():
    threading.Thread(target=spin, name="bystander", args=[3600], daemon=True).start()
    private = take_slowly(120)
    shared = mmap.mmap(-1, 60 * MIB)
    for at in range(0, len(shared), mmap.PAGESIZE):
        shared[at] = 1
    time.sleep(0.5)
    del private
    time.sleep(0.5)


def keep(mib):
    """The first part is too small for a huge page of 32 MiB, which could come within one tick."""
    kept = [take_slowly(4), take_slowly(int(mib) - 4)]
    print(len(kept), flush=True)
    sys.stdin.readline()


def end(how):
    kept = take_bytes(50)
    spin(0.3)
    if how.isdigit():
        os._exit(int(how))
    os.kill(os.getpid(), getattr(signal, how))
    return kept


if __name__ == "__main__":
    if sys.argv[1] != "leak":
        print(os.getpid(), flush=True)
        sys.stdin.readline()
    globals()[sys.argv[1]](*sys.argv[2:])
