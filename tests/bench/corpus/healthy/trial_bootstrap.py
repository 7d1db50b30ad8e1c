# /// script
# [tool.scoreboard]
# environment = "services"
# ///
"""Nothing is wrong: joblib spreads equal batches of resampling over two workers."""

import numpy as np
from joblib import Parallel, delayed

BATCHES = 60


def resample_effect(treated, control, seed):
    rng = np.random.default_rng(seed)
    return [
        np.median(rng.choice(treated, len(treated))) - np.median(rng.choice(control, len(control)))
        for _ in range(100)
    ]


def main():
    rng = np.random.default_rng(0)
    treated, control = rng.lognormal(1.02, 0.5, 60_000), rng.lognormal(1, 0.5, 60_000)
    effects = Parallel(n_jobs=2)(
        delayed(resample_effect)(treated, control, seed) for seed in range(BATCHES)
    )
    print(np.percentile(effects, [2.5, 97.5]))


if __name__ == "__main__":
    main()
