# /// script
# [tool.scoreboard]
# ///
"""Nothing is wrong: equal Ray tasks share one array in the object store and are fetched at once."""

import numpy as np
import ray

SCENARIOS = 40


@ray.remote
def flooded_share(heights, seed):
    rng = np.random.default_rng(seed)
    shares = [(rng.gumbel(2, 0.6, len(heights)) > heights).mean() for _ in range(40)]
    return float(np.mean(shares))


def main():
    ray.init(num_cpus=2, include_dashboard=False, object_store_memory=100 * 2**20)
    heights = ray.put(np.random.default_rng(0).uniform(1, 9, 400_000))
    print(max(ray.get([flooded_share.remote(heights, seed) for seed in range(SCENARIOS)])))
    ray.shutdown()


if __name__ == "__main__":
    main()
