# /// script
# [tool.scoreboard]
# answer = ['find_duplicates', 'skew|straggl|uneven|imbalanc|unbalanc|longer than']
# ///
"""One Dask task runs far longer than all the others together.

Cause: find_duplicates compares contacts within each tenant, and those with no tenant form a group
ten times as large as any other, so the rest of the cluster waits for that one task.
"""

import itertools
import random

import dask
from distributed import Client

CONTACTS = {**{f"tenant{number}": 540 for number in range(11)}, "unassigned": 5_400}


def find_duplicates(tenant, contacts):
    rng = random.Random(tenant)
    cards = [frozenset(rng.sample(range(60), 12)) for _ in range(contacts)]
    return sum(len(left & right) >= 8 for left, right in itertools.combinations(cards, 2))


def main():
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None):
        counts = [dask.delayed(find_duplicates)(*tenant) for tenant in CONTACTS.items()]
        print(dask.delayed(sum)(counts).compute())


if __name__ == "__main__":
    main()
