# /// script
# [tool.scoreboard]
# environment = "services"
# answer = ['nearest_distances', 'skew|straggl|uneven|imbalanc|unbalanc|longer than']
# ///
"""One district takes far longer than all the others together.

Cause: joblib gets one task for each district, and addresses without a postcode all fall in the
last, so a single nearest_distances call keeps one worker busy while the other is idle.
"""

import numpy as np
from joblib import Parallel, delayed


def make_districts():
    rng = np.random.default_rng(5)
    sizes = {f"D{number:02}": 4_000 for number in range(15)}
    sizes["none"] = 720_000
    return {name: rng.random((size, 2)) for name, size in sizes.items()}, rng.random((2, 3_000))


def nearest_distances(addresses, stops):
    total = 0.0
    for at in range(0, len(addresses), 4):
        block = addresses[at : at + 4]
        squares = (block[:, :1] - stops[0]) ** 2 + (block[:, 1:] - stops[1]) ** 2
        total += np.sqrt(squares.min(axis=1)).sum()
    return total / len(addresses)


def main():
    districts, stops = make_districts()
    means = Parallel(n_jobs=2)(
        delayed(nearest_distances)(addresses, stops) for addresses in districts.values()
    )
    print(max(means))


if __name__ == "__main__":
    main()
