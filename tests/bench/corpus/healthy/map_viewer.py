# /// script
# [tool.scoreboard]
# ///
"""Nothing is wrong: a bounded cache of tiles fills early in the run and then stays level."""

import functools
import random

import numpy as np

VIEWS = 10_000


@functools.lru_cache(maxsize=400)
def load_tile(number):
    return np.random.default_rng(number).random((256, 256), dtype=np.float32)


def contrast(tile):
    return float(np.hypot(tile[1:, 1:] - tile[:-1, 1:], tile[1:, 1:] - tile[1:, :-1]).mean())


def main():
    rng = random.Random(0)
    total = sum(contrast(load_tile(int(rng.expovariate(1 / 130)))) for _ in range(VIEWS))
    print(total, load_tile.cache_info())


if __name__ == "__main__":
    main()
