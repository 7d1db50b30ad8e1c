# /// script
# [tool.scoreboard]
# ///
"""Nothing is wrong: a pure Python simulation, each event of which depends on the one before."""

import heapq
import random

CALLS = 14_000_000
AGENTS = 40


def simulate(rng):
    free_at = [0.0] * AGENTS
    now = waited = 0.0
    for _ in range(CALLS):
        now += rng.expovariate(9.0)
        start = free_at[0] if free_at[0] > now else now
        waited += start - now
        heapq.heapreplace(free_at, start + rng.expovariate(0.25))
    return waited / CALLS


if __name__ == "__main__":
    print(simulate(random.Random(0)))
