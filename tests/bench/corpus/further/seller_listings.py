# /// script
# [tool.scoreboard]
# environment = "services"
# answer = [
#   'similar_listings',
#   'skew|straggl|uneven|[iu][mn]balanc|(far|much) longer|longest task|\bone (\w+ )?task',
# ]
# ///
"""One joblib task has most of the work.

Cause: listings are compared in one task for each seller, and one seller has far more than the rest,
so one worker runs similar_listings for it while the other has nothing to do.
"""

import random
from collections import defaultdict

from joblib import Parallel, delayed


def load_listings():
    rng = random.Random(4)
    words = [f"w{n}" for n in range(300)]
    sizes = [rng.randrange(150, 300) for _ in range(30)] + [6500]
    return [
        (seller, " ".join(rng.sample(words, 9)))
        for seller, size in enumerate(sizes)
        for _ in range(size)
    ]


def similar_listings(titles):
    tokens = [set(title.split()) for title in titles]
    pairs = 0
    for index, left in enumerate(tokens):
        for right in tokens[:index]:
            shared = len(left & right)
            if shared / (len(left) + len(right) - shared) > 0.25:
                pairs += 1
    return pairs


def main():
    by_seller = defaultdict(list)
    for seller, title in load_listings():
        by_seller[seller].append(title)
    found = Parallel(n_jobs=2)(delayed(similar_listings)(titles) for titles in by_seller.values())
    print(sum(found), "likely duplicates")


if __name__ == "__main__":
    main()
