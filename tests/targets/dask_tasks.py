"""Dask tasks of every kind. Prints a line once the cluster is up, waits for one, runs the tasks,
and prints what it knows of them.

usage: dask_tasks.py keys | memory | events | swarm  processes | threads | preload
"""

import asyncio
import json
import os
import sys
import time

import msgpack
from dask.utils import key_split
from distributed import Client, get_worker, wait

import hungry

KEYS = [
    "plain",
    "read-csv-0123456789abcdef0123456789abcdef",
    "größe-5",
    "getitem-abcdef12",
    "=HYPERLINK(1)",
    'comma, "quote"',
    "2026-12-25",
    ("chunk-sum-f00d1234f00d1234f00d1234f00d1234", 0, 12),
    ("it's", -3, 2.5, ("inner", 1)),
    ("single",),
]


def work(seconds):
    """Halfway, its key's object changes, as it does when a heartbeat first sends it."""
    hungry.spin(seconds / 2)
    msgpack.packb(get_worker().get_current_task())
    hungry.spin(seconds / 2)


def rest(seconds):
    time.sleep(seconds)


async def serve():
    for _ in range(10):
        hungry.spin(0.03)
        await asyncio.sleep(0)


class Counter:
    def bump(self):
        hungry.spin(0.3)


def fail():
    raise ValueError("planted")


def keys(client):
    # Some at once, and each thread has its own.
    wait([client.submit(rest if i % 2 else work, 0.4, key=key) for i, key in enumerate(KEYS)])
    client.submit(serve, key="coroutine-1").result()
    client.submit(hungry.spin, 0.2, key="read-pg://bob:hunter2@db").result()
    client.submit(Counter, actor=True, key="counter-1").result().bump().result()
    return {str(key): key_split(key) for key in KEYS}


def memory(client):
    for take in [hungry.take_array, hungry.take_objects]:
        others = [client.submit(rest, 3, key=f"sleeper-{take.__name__}-{i}") for i in range(2)]
        others.append(client.submit(work, 3, key=f"spinner-{take.__name__}"))
        time.sleep(0.3)
        wait([*others, client.submit(take, 200, key=take.__name__)])


def events(client):
    first, second = client.scheduler_info()["workers"]
    wait(client.map(abs, range(500), key="tiny"))
    made = client.submit(os.urandom, 1 << 20, key="made", workers=[first])
    wait([client.submit(len, made, key="used", workers=[second]), client.submit(fail, key="fail")])
    wait(client.submit(work, 0.3, key="long"))


def swarm(client):
    wait(
        client.map(
            hungry.spin, [i % 20 / 1e5 for i in range(3000)], key=[f"k-{i}" for i in range(3000)]
        )
    )


def main(scene, mode):
    workers, threads = (2, 2) if scene == "events" else (1, 4)
    options = {"preload": ["profcoord.dask"]} if mode == "preload" else {}
    client = Client(
        n_workers=workers,
        threads_per_worker=threads,
        processes=mode != "threads",
        host=None if mode == "threads" else "127.0.0.1",
        dashboard_address=None,
        **options,
    )
    if scene == "events" and mode != "preload":
        import profcoord.dask

        register = getattr(client, "register_plugin", None) or client.register_worker_plugin
        register(profcoord.dask.Events())
    if scene == "memory":
        client.submit(hungry.take_array, 1, 0).result()
    print("up", flush=True)
    sys.stdin.readline()
    print(json.dumps(globals()[scene](client)), flush=True)
    time.sleep(3600)


if __name__ == "__main__":
    import dask_tasks  # so that workers import the functions

    dask_tasks.main(*sys.argv[1:])
