# /// script
# [tool.scoreboard]
# answer = ['leg_distance|add_distances', '\brow']
# ///
"""Flight distances are computed row by row.

Cause: add_distances calls leg_distance through DataFrame.apply(axis=1), although the same formula
works on whole columns.
"""

import numpy as np
import pandas as pd


def load_airports(rng):
    return pd.DataFrame({"lat": rng.uniform(-1, 1.2, 400), "lon": rng.uniform(-3, 3, 400)})


def load_flights(rng, count):
    return pd.DataFrame(
        {
            "carrier": rng.choice(["AA", "BA", "KL", "LH", "QF", "SQ"], count),
            "origin": rng.integers(0, 400, count),
            "destination": rng.integers(0, 400, count),
            "seats": rng.integers(70, 400, count),
        }
    )


def leg_distance(leg):
    north = np.sin((leg["lat_to"] - leg["lat"]) / 2) ** 2
    east = np.sin((leg["lon_to"] - leg["lon"]) / 2) ** 2
    return 12742 * np.arcsin(np.sqrt(north + np.cos(leg["lat"]) * np.cos(leg["lat_to"]) * east))


def add_distances(flights):
    return flights.assign(km=flights.apply(leg_distance, axis=1))


def main():
    rng = np.random.default_rng(1)
    airports = load_airports(rng)
    totals = []
    for quarter in range(1, 5):
        flights = load_flights(rng, 110_000).join(airports, on="origin")
        flights = add_distances(flights.join(airports, on="destination", rsuffix="_to"))
        flights["tonnes"] = flights["km"] * flights["seats"] * 8.5e-5
        flights.to_parquet(f"q{quarter}.parquet")
        totals.append(flights.groupby("carrier")["tonnes"].sum())
    print(sum(totals).round())


if __name__ == "__main__":
    main()
