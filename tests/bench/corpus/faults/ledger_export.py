# /// script
# [tool.scoreboard]
# answer = ['append_segment', '(?<!interpreter )\block|mutex']
# ///
"""Two worker processes take turns under one lock.

Cause: append_segment compresses its data while it holds the lock, though only the write needs it.
"""

import lzma
import multiprocessing
import os

import numpy as np

SEGMENTS = 24


def read_segment(number):
    return np.random.default_rng(number).integers(0, 5000, 70_000).tobytes()


def append_segment(guard, data):
    with guard, open("ledger.xz", "ab") as archive:
        archive.write(lzma.compress(data, preset=4))


def export(guard, numbers):
    for number in numbers:
        append_segment(guard, read_segment(number))


def main():
    guard = multiprocessing.Lock()
    workers = [
        multiprocessing.Process(target=export, args=(guard, range(first, SEGMENTS, 2)))
        for first in range(2)
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    print(os.path.getsize("ledger.xz"))


if __name__ == "__main__":
    main()
