"""For each line, runs that many empty tasks and prints how long they took.

usage: empty_tasks.py ray | dask
"""

import sys
import time


def empty(_=None):
    pass


def start_ray():
    import ray

    ray.init(
        address="local",
        num_cpus=2,
        dashboard_port=0,
        log_to_driver=False,
        _node_ip_address="127.0.0.1",
    )
    remote = ray.remote(empty)
    return lambda count: ray.get([remote.remote() for _ in range(count)])


def start_dask():
    from distributed import Client

    client = Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    return lambda count: client.gather(client.map(empty, range(count), pure=False))


if __name__ == "__main__":
    work = start_ray() if sys.argv[1] == "ray" else start_dask()
    for line in sys.stdin:
        began = time.monotonic()
        work(int(line))
        print(time.monotonic() - began, flush=True)
