# /// script
# [tool.scoreboard]
# answer = ['count_pairs', 'skew|straggl|uneven|imbalanc|unbalanc|longer than']
# has-fix = true
# ///
"""One task of a process pool has nearly all the work.

Cause: the work is split by store, and the web shop has 50 times the baskets of any other, so one
count_pairs task runs long after the rest while the second worker is idle.
"""

import itertools
import multiprocessing
import os
import random
from collections import Counter

FIXED = os.environ.get("FIXED") == "1"
STORES = [600_000] + [12_000] * 7


def count_pairs(span):
    store, first, last = span
    pairs = Counter()
    for day in range(first, last, 1000):
        rng = random.Random(store * 10_000_000 + day)
        for _ in range(1000):
            basket = sorted(rng.sample(range(70), 9))
            pairs.update(itertools.combinations(basket, 2))
    return pairs


def main():
    spans = []
    for store, baskets in enumerate(STORES):
        step = 12_000 if FIXED else baskets
        spans += [(store, at, min(at + step, baskets)) for at in range(0, baskets, step)]
    total = Counter()
    with multiprocessing.Pool(2) as pool:
        for pairs in pool.imap_unordered(count_pairs, spans[1:] + spans[:1]):
            total.update(pairs)
    print(max(total.values()))


if __name__ == "__main__":
    main()
