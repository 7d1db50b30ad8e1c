# /// script
# [tool.scoreboard]
# answer = ['escape_time', 'too (small|short|many)|tiny|(small|short) tasks|overhead']
# ///
"""Ray gets one task for each pixel.

Cause: escape_time runs for a few microseconds, so the time goes to submitting and scheduling.
"""

import zlib

import ray

WIDTH, HEIGHT = 120, 90


@ray.remote
def escape_time(point):
    value = 0j
    for step in range(40):
        value = value * value + point
        if abs(value) > 2:
            return step
    return 40


def draw_line(y):
    points = [complex(3 * x / WIDTH - 2, 2 * y / HEIGHT - 1) for x in range(WIDTH)]
    return [escape_time.remote(point) for point in points]


def main():
    ray.init(num_cpus=2, include_dashboard=False, object_store_memory=100 * 2**20)
    pixels = ray.get([pixel for y in range(HEIGHT) for pixel in draw_line(y)])
    print(len(zlib.compress(bytes(pixels))))
    ray.shutdown()


if __name__ == "__main__":
    main()
