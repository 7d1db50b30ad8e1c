"""A Dask client that profiles its cluster.

usage: own_dask.py whole FILE | killed FILE | tasks FILE | memusage scheduler|client|connection
"""

import os
import signal
import sys
import time

from distributed import Client, LocalCluster

import hungry
import planted
import profcoord


def in_client():
    planted.hot_on_head(0.3)


def whole(file):
    client = Client(scheduler_file=file)
    client.wait_for_workers(1)
    with profcoord.dask.profile(client, "copy", rate=100) as result:
        in_client()
        client.submit(planted.hot_on_head, 0.5).result()
        print("waiting for a worker", flush=True)
        client.submit(planted.hot_on_worker, 0.5, resources={"late": 1}).result()
    print(result.path, client.run(lambda dask_worker: "profcoord" in str(dask_worker.plugins)))


def killed(file):
    client = Client(scheduler_file=file)
    profcoord.dask.profile(client, "run")
    client.submit(planted.hot_on_head, 0.5).result()
    os.kill(os.getpid(), signal.SIGKILL)


def take(mib):
    kept = hungry.take_bytes(mib)
    time.sleep(0.3)
    del kept
    time.sleep(0.1)


def run_tasks(client):
    """It waits for a line between two rounds."""
    client.submit(hungry.spin, 0.1, key="warm").result()
    client.submit(take, 100, key=("large", 0)).result()
    client.submit(abs, 1, key="=quick").result()
    print("halfway", flush=True)
    input()
    client.gather(client.map(abs, range(50), key="last"))


def tasks(file):
    run_tasks(Client(scheduler_file=file))


def memusage(what):
    where = {"processes": False} if what == "client" else {"host": "127.0.0.1"}
    cluster = LocalCluster(n_workers=1, dashboard_address=None, **where)
    client = Client(cluster)
    given = {"scheduler": cluster.scheduler, "client": client, "connection": client.scheduler}
    profcoord.dask.install(given[what], "memusage.csv")
    run_tasks(client)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
