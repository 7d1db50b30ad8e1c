# /// script
# [tool.scoreboard]
# ///
"""Nothing is wrong: a Dask data frame with even partitions is filtered and grouped in one pass."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client

DAYS = 18
RIDES = 1_500_000


def load_day(day):
    rng = np.random.default_rng(day)
    return pd.DataFrame(
        {
            "zone": rng.integers(0, 260, RIDES),
            "km": rng.gamma(2, 2, RIDES),
            "minutes": rng.gamma(3, 5, RIDES),
        }
    )


def main():
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None):
        rides = dd.from_map(load_day, range(DAYS), meta={"zone": "i8", "km": "f8", "minutes": "f8"})
        rides["fare"] = 3 + 1.6 * rides["km"] + 0.4 * rides["minutes"]
        fares = rides[rides["km"] > 0.3].groupby("zone")["fare"].agg(["mean", "max", "count"])
        print(fares.compute()["mean"].max())


if __name__ == "__main__":
    main()
