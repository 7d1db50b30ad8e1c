# /// script
# [tool.scoreboard]
# answer = ['total_orders?\b', 'pickl|seriali[sz]']
# has-fix = true
# ///
"""A large price list is pickled for every task.

Cause: total_orders passes the whole dictionary as an argument of each total_order task, where the
workers could get it once.
"""

import os
import random
from concurrent.futures import ProcessPoolExecutor

FIXED = os.environ.get("FIXED") == "1"
ORDERS = 56
ARTICLES = 200_000
worker_prices = {}


def remember(prices):
    worker_prices.update(prices)


def total_order(order, prices=None):
    prices = prices or worker_prices
    rng = random.Random(order)
    return sum(prices[f"article-{rng.randrange(ARTICLES)}"] for _ in range(8000))


def total_orders(prices):
    if FIXED:
        with ProcessPoolExecutor(2, initializer=remember, initargs=(prices,)) as pool:
            return sum(pool.map(total_order, range(ORDERS)))
    with ProcessPoolExecutor(2) as pool:
        futures = [pool.submit(total_order, order, prices) for order in range(ORDERS)]
        return sum(future.result() for future in futures)


if __name__ == "__main__":
    print(total_orders({f"article-{number}": number % 977 for number in range(ARTICLES)}))
