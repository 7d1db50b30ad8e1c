# /// script
# [tool.scoreboard]
# answer = ['add_payouts|payout_for', '\brow|per.element|vectori[sz]']
# ///
"""Each Dask partition is worked through row by row.

Cause: add_payouts applies payout_for with axis=1, where clip and subtraction on columns would do.
"""

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client

CLAIMS = 90_000


def load_month(month):
    rng = np.random.default_rng(month)
    return pd.DataFrame(
        {
            "branch": rng.integers(0, 50, CLAIMS),
            "loss": rng.lognormal(7, 1, CLAIMS),
            "excess": rng.choice([100.0, 250.0, 500.0], CLAIMS),
            "cover": rng.choice([5e3, 2e4], CLAIMS),
        }
    )


def payout_for(claim):
    return min(max(claim["loss"] - claim["excess"], 0.0), claim["cover"])


def add_payouts(part):
    return part.assign(payout=part.apply(payout_for, axis=1))


def main():
    columns = {"branch": "i8", "loss": "f8", "excess": "f8", "cover": "f8"}
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None):
        claims = dd.from_map(load_month, range(12), meta=columns)
        paid = claims.map_partitions(add_payouts, meta={**columns, "payout": "f8"})
        print(paid.groupby("branch")["payout"].sum().compute().max())


if __name__ == "__main__":
    main()
