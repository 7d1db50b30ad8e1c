"""Two users' work on one cluster, with file locking off and a function that is sent by value."""

import time

import dask
from distributed import Client, span


def geocode(seconds, _):
    time.sleep(seconds)  # at geocode


if __name__ == "__main__":
    dask.config.set({"distributed.worker.use-file-locking": False})
    with Client(n_workers=1, threads_per_worker=2, dashboard_address=None) as client:
        for name, seconds in ("billing", 0.1), ("marketing", 0.3):
            with span("nightly"), span(name):
                client.gather(client.map(geocode, [seconds] * 4, range(4), key=name))
