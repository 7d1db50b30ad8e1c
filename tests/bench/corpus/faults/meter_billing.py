# /// script
# [tool.scoreboard]
# answer = ['assign_tariffs', '\brow|iterrows|vectori[sz]']
# ///
"""Tariffs are assigned in a loop over the rows of a data frame.

Cause: assign_tariffs uses iterrows and stores one cell at a time. The bootstrap in usage_interval
is a decoy: it is hot, but already works on whole arrays.
"""

import numpy as np
import pandas as pd

READINGS = 120_000


def read_meters(rng):
    return pd.DataFrame(
        {"hour": rng.integers(0, 24, READINGS), "kwh": rng.exponential(0.6, READINGS)}
    )


def assign_tariffs(readings):
    readings["rate"] = 0.0
    for index, reading in readings.iterrows():
        readings.at[index, "rate"] = 0.34 if 16 <= reading["hour"] < 20 else 0.19


def usage_interval(kwh, rng):
    medians = [np.median(rng.choice(kwh, len(kwh))) for _ in range(450)]
    return np.percentile(medians, [2.5, 97.5])


def main():
    rng = np.random.default_rng(2)
    readings = read_meters(rng)
    interval = usage_interval(readings["kwh"].to_numpy(), rng)
    assign_tariffs(readings)
    print(interval, (readings["kwh"] * readings["rate"]).sum())


if __name__ == "__main__":
    main()
