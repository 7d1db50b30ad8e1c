# /// script
# [tool.scoreboard]
# ///
"""Nothing is wrong: a Dask array with chunks of 32 MB is reduced on threads that free the GIL."""

import dask
import dask.array as da

DAYS = 2_080


def main():
    rng = da.random.default_rng(0)
    east = rng.normal(size=(DAYS, 250, 400), chunks=(40, 250, 400))
    north = rng.normal(size=(DAYS, 250, 400), chunks=(40, 250, 400))
    speed = da.hypot(east, north)
    mean, spread = dask.compute(speed.mean(axis=0), speed.std(axis=0), num_workers=2)
    print(mean.max(), spread.max())


if __name__ == "__main__":
    main()
