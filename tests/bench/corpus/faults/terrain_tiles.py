# /// script
# [tool.scoreboard]
# cpu-quota = 0.4
# answer = ['shade_tile|container|cgroup', 'throttl|quota']
# ///
"""The job's container allows it less than half a core.

Cause: shade_tile needs about 3 s of CPU time, and the cgroup's quota of 0.4 cores throttles it.
"""

import numpy as np

TILES = 105


def shade_tile(number):
    heights = np.random.default_rng(number).normal(size=(384, 384)).cumsum(0).cumsum(1)
    north, east = np.gradient(heights)
    slope = np.arctan(np.hypot(north, east))
    light = np.cos(slope) + np.sin(slope) * np.cos(np.arctan2(north, east) - 2.3)
    return (np.clip(light, 0, 1) * 255).astype(np.uint8)


def main():
    with open("map.raw", "wb") as out:
        for number in range(TILES):
            out.write(shade_tile(number))
        print(out.tell())


if __name__ == "__main__":
    main()
