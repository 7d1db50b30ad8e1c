# /// script
# [tool.scoreboard]
# ///
"""Nothing is wrong: a large data set is loaded once, then clustered without taking more memory."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

CUSTOMERS = 1_600_000
SEGMENTS = 48
ROUNDS = 14


def load_customers():
    return np.random.default_rng(0).random((CUSTOMERS, 64), dtype=np.float32)


def refine(customers, centres):
    sums, counts = np.zeros_like(centres), np.zeros(SEGMENTS, dtype=np.float32)
    offsets = (centres**2).sum(axis=1) / 2
    identity = np.eye(SEGMENTS, dtype=np.float32)
    for block in np.split(customers, 80):
        nearest = (block @ centres.T - offsets).argmax(axis=1)
        sums += identity[nearest].T @ block
        counts += np.bincount(nearest, minlength=SEGMENTS)
    return sums / counts[:, None]


def main():
    customers = load_customers()
    centres = customers[:SEGMENTS]
    for _ in range(ROUNDS):
        centres = refine(customers, centres)
    print(centres.std())


if __name__ == "__main__":
    main()
