# /// script
# requires-python = "==3.9.*"
# dependencies = ["scipy==1.7.1", "numpy==1.21.6"]
# [tool.scoreboard]
# answer = ['_major_index_fancy']
# fixed = ["scipy==1.7.2", "numpy==1.21.6"]
# ///
"""Taking a few rows of a sparse matrix costs as much as the matrix is tall.

Report: https://github.com/scipy/scipy/pull/14323
Cause: Indexing with an array works out the length of every row of the matrix. The fix works out
only those of the chosen rows.
"""

import numpy as np
from scipy import sparse


def load_clicks(rng, users, items):
    columns = rng.integers(0, items, 2 * users)
    starts = np.arange(0, 2 * users + 1, 2)
    return sparse.csr_matrix((np.ones(2 * users, "float32"), columns, starts), (users, items))


def main():
    rng = np.random.default_rng(0)
    clicks = load_clicks(rng, 4_000_000, 2000)
    weights = rng.random(2000)
    total = 0.0
    for _ in range(2900):
        batch = clicks[rng.integers(0, clicks.shape[0], 256)]
        total += (batch @ weights).mean()
    print(total)


main()
