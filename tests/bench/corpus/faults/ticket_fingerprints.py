# /// script
# [tool.scoreboard]
# answer = ['simhash|fingerprint_day', '\bGIL\b|interpreter lock']
# ///
"""Dask's threaded scheduler is given pure Python work.

Cause: simhash holds the GIL, so the scheduler's threads share one core.
"""

import random
import zlib

import dask

TICKETS = 1_500


def simhash(words):
    votes = [0] * 32
    for word in words:
        code = zlib.crc32(word)
        for bit in range(32):
            votes[bit] += 1 if code >> bit & 1 else -1
    return sum(1 << bit for bit, vote in enumerate(votes) if vote > 0)


def fingerprint_day(day):
    rng = random.Random(day)
    vocabulary = [b"term%d" % number for number in range(3000)]
    return {simhash(rng.choices(vocabulary, k=60)) for _ in range(TICKETS)}


def main():
    days = dask.compute(
        *(dask.delayed(fingerprint_day)(day) for day in range(24)),
        scheduler="threads",
        num_workers=4,
    )
    print(len(set().union(*days)))


if __name__ == "__main__":
    main()
