"""Calls two functions through a pool, one straight after another.

usage: pools.py multiprocessing|processes|threads|joblib|joblib-threads
"""

import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor


def resize(_):
    time.sleep(0.1)


def upload(_):
    time.sleep(0.1)


def run(call_each):
    call_each(time.sleep, [0.4, 0.4])  # until the workers are being sampled
    call_each(resize, range(8))
    call_each(upload, range(3))


def main(kind):
    if kind == "multiprocessing":
        with multiprocessing.Pool(2) as pool:
            run(lambda function, items: pool.map(function, items, chunksize=1))
    elif kind.startswith("joblib"):
        from joblib import Parallel, delayed

        with Parallel(2, batch_size=2, prefer="threads" if "threads" in kind else None) as parallel:
            run(lambda function, items: parallel(delayed(function)(item) for item in items))
    else:
        with (ThreadPoolExecutor if kind == "threads" else ProcessPoolExecutor)(2) as pool:
            run(lambda function, items: list(pool.map(function, items)))


if __name__ == "__main__":
    main(sys.argv[1])
