# /// script
# [tool.scoreboard]
# answer = ['funnel_for_hour', 'garbage|collector|gc\.collect']
# ///
"""A full garbage collection after every hour of events scans a large table of users.

Cause: funnel_for_hour calls gc.collect() to keep memory down, and each call walks through all of
the user profiles, which are never freed.
"""

import gc

import numpy as np
import pandas as pd

USERS = 200_000


def load_profiles():
    return {n: {"plan": n % 3, "devices": [n % 5], "flags": [n % 2]} for n in range(USERS)}


def funnel_for_hour(hour, profiles):
    rng = np.random.default_rng(hour)
    events = pd.DataFrame(
        {"user": rng.integers(0, USERS, 8000), "step": rng.geometric(0.5, 8000).clip(max=5)}
    )
    events["plan"] = [profiles[user]["plan"] for user in events["user"]]
    counts = events.groupby(["plan", "step"])["user"].nunique()
    del events
    gc.collect()
    return counts


def main():
    profiles = load_profiles()
    hours = [funnel_for_hour(hour, profiles) for hour in range(72)]
    print(pd.concat(hours).groupby(level=["plan", "step"]).sum().unstack())


if __name__ == "__main__":
    main()
