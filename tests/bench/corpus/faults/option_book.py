# /// script
# [tool.scoreboard]
# answer = ['value_book|value_option', 'one at a time|one by one|serial(ly)?\b|sequential']
# has-fix = true
# ///
"""A process pool only ever has one task to run.

Cause: value_book calls result() on each future right after submitting it.
"""

import math
import os
import random
from concurrent.futures import ProcessPoolExecutor

FIXED = os.environ.get("FIXED") == "1"
PATHS = 300_000


def value_option(strike):
    rng = random.Random(strike)
    total = 0.0
    for _ in range(PATHS):
        total += max(100 * math.exp(rng.gauss(0.01, 0.2)) - strike, 0.0)
    return total / PATHS


def value_book(pool, strikes):
    if FIXED:
        return list(pool.map(value_option, strikes))
    values = []
    for strike in strikes:
        future = pool.submit(value_option, strike)
        values.append(future.result())
    return values


def main():
    with ProcessPoolExecutor(2) as pool:
        print(sum(value_book(pool, range(76, 124))))


if __name__ == "__main__":
    main()
