# /// script
# [tool.scoreboard]
# answer = ['load_junctions', 'garbage|collector']
# has-fix = true
# ///
"""The garbage collector scans a growing graph again and again while it is loaded.

Cause: load_junctions makes millions of containers that all stay alive, which sets off full
collections that free nothing.
"""

import gc
import os

FIXED = os.environ.get("FIXED") == "1"
JUNCTIONS = 900_000
REGIONS = 2


def load_junctions(region):
    return [[number, [[number - 1], [number + region]], []] for number in range(JUNCTIONS)]


def count_boundary(junctions):
    return sum(roads[1][0] >= JUNCTIONS for _, roads, _ in junctions)


def main():
    if FIXED:
        gc.disable()
    print(sum(count_boundary(load_junctions(region)) for region in range(REGIONS)))


if __name__ == "__main__":
    main()
