# /// script
# [tool.scoreboard]
# ///
"""Nothing is wrong: equal tasks of a good size fill both workers of a process pool."""

import random
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

TABLES = 64


def deal_hands(seed):
    rng = random.Random(seed)
    deck = list(range(13)) * 4
    shapes = Counter()
    for _ in range(40_000):
        shapes[tuple(sorted(Counter(rng.sample(deck, 5)).values()))] += 1
    return shapes


def main():
    with ProcessPoolExecutor(2) as pool:
        print(sum(pool.map(deal_hands, range(TABLES)), Counter()).most_common(2))


if __name__ == "__main__":
    main()
