# /// script
# [tool.scoreboard]
# answer = ['edit_distance|align_read', '\bGIL\b|interpreter lock']
# has-fix = true
# ///
"""Pure Python work is spread over threads, which run one at a time.

Cause: edit_distance holds the GIL, so four threads use one core.
"""

import os
import random
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

FIXED = os.environ.get("FIXED") == "1"
READS = 130


def edit_distance(left, right):
    previous = list(range(len(right) + 1))
    for i, a in enumerate(left, 1):
        current = [i]
        for j, b in enumerate(right):
            current.append(min(previous[j + 1] + 1, current[j] + 1, previous[j] + (a != b)))
        previous = current
    return previous[-1]


def align_read(seed):
    rng = random.Random(seed)
    reference = rng.choices("ACGT", k=500)
    read = [base if rng.random() > 0.05 else "N" for base in reference]
    return edit_distance(reference, read)


def main():
    with ProcessPoolExecutor(2) if FIXED else ThreadPoolExecutor(4) as pool:
        print(sum(pool.map(align_read, range(READS))))


if __name__ == "__main__":
    main()
