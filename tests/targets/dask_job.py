"""Keeps Dask workers busy. Prints a line once they are.

usage: dask_job.py SCHEDULER_FILE | local
"""

import sys

from distributed import Client

import planted


def main(where):
    if where == "local":
        client = Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    else:
        client = Client(scheduler_file=where, timeout=120)
    client.wait_for_workers(2)

    def work(seconds):
        functions = enumerate([planted.hot_on_head, planted.hot_on_worker])
        client.gather([client.submit(f, seconds, workers=[n], pure=False) for n, f in functions])

    work(0)
    print("running", flush=True)
    while True:
        work(0.5)


if __name__ == "__main__":
    main(sys.argv[1])
