# /// script
# [tool.scoreboard]
# answer = ['record_minute', 'quadratic|slower|slows|grows|growing']
# ///
"""Each minute of trades takes longer to store than the one before.

Cause: record_minute concatenates the whole history with the new trades, which copies all of it.
"""

import numpy as np
import pandas as pd

MINUTES = 1_150


def next_minute(rng):
    trades = pd.DataFrame(rng.random((1000, 4)), columns=["bid", "ask", "price", "size"])
    trades["spread"] = (trades["ask"] - trades["bid"]).abs()
    return trades


def record_minute(history, trades):
    return pd.concat([history, trades], ignore_index=True)


def main():
    rng = np.random.default_rng(3)
    history = next_minute(rng)
    for _ in range(MINUTES):
        history = record_minute(history, next_minute(rng))
    print(history.describe().loc["mean", "spread"])


if __name__ == "__main__":
    main()
