# /// script
# [tool.scoreboard]
# answer = ['price_shipments|shipment_price', '\brow|per.element|vectori[sz]']
# has-fix = true
# ///
"""Shipments are priced row by row.

Cause: price_shipments calls shipment_price through DataFrame.apply(axis=1), where arithmetic on
whole columns would do. The 400 MB array in typical_detour is a decoy, as it is freed at once.
"""

import os

import numpy as np
import pandas as pd

FIXED = os.environ.get("FIXED") == "1"
SHIPMENTS = 700_000


def make_shipments():
    rng = np.random.default_rng(1)
    return pd.DataFrame(
        {
            "lane": rng.integers(0, 400, SHIPMENTS),
            "kg": rng.gamma(2, 40, SHIPMENTS),
            "litres": rng.gamma(2, 150, SHIPMENTS),
            "km": rng.uniform(5, 1800, SHIPMENTS),
        }
    )


def shipment_price(item):
    return 4.5 + max(item["kg"], item["litres"] / 4) * item["km"] * 0.0011


def price_shipments(frame):
    if FIXED:
        return 4.5 + np.maximum(frame["kg"], frame["litres"] / 4) * frame["km"] * 0.0011
    return frame.apply(shipment_price, axis=1)


def lane_summary(frame):
    return frame.groupby("lane")["price"].quantile([0.1, 0.5, 0.9]).unstack()


def typical_detour():
    return float(np.random.default_rng(2).uniform(1, 1.3, 50_000_000).mean())


def main():
    frame = make_shipments()
    frame["km"] *= typical_detour()
    frame["price"] = price_shipments(frame)
    lane_summary(frame).to_csv("lanes.csv")
    frame.to_parquet("quotes.parquet")
    print(round(frame["price"].sum()))


if __name__ == "__main__":
    main()
