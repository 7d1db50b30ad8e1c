# /// script
# [tool.scoreboard]
# answer = [
#   'vegetation_index',
#   'too (small|short|many tasks)|tiny|(small|short) tasks|overhead|larger (chunk|task|batch)',
# ]
# ///
"""A Dask array is cut into a thousand tiny chunks.

Cause: each vegetation_index task gets a tile of 32 by 32 pixels, which takes microseconds, so the
time goes to scheduling the tasks.
"""

import dask.array as da
import numpy as np
from dask.distributed import Client

TILE = 32


def load_scene():
    rng = np.random.default_rng(6)
    return rng.uniform(0.05, 0.9, (2, 1024, 1024)).astype("float32")


def vegetation_index(red, infrared):
    return np.clip((infrared - red) / (infrared + red), 0, 1)


def main():
    red, infrared = (da.from_array(band, chunks=TILE) for band in load_scene())
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        index = da.map_blocks(vegetation_index, red, infrared, dtype="float32").compute()
    np.save("index.npy", index)
    print("deciles", np.quantile(index, np.linspace(0, 1, 11)).round(2))


if __name__ == "__main__":
    main()
