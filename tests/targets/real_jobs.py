"""Ordinary jobs on real libraries. Each prints a line once it is under way, and goes on for ever.

usage: real_jobs.py dask | ray | ddp | asyncio

For each line of its input, it times its next whole unit of work, and prints the speed.
"""

import itertools
import os
import queue
import sys
import threading
import time

ends = queue.SimpleQueue()  # when units of work ended


def answer():
    print(flush=True)
    for _ in sys.stdin:
        asked = time.perf_counter()
        while (start := ends.get()) < asked:
            pass
        print(1 / (ends.get() - start), flush=True)


answering = threading.Thread(target=answer, daemon=True)


def finish_unit():
    ends.put(time.perf_counter())
    if not answering.ident:
        answering.start()


def dask():
    import dask.array as da
    from distributed import Client

    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        for seed in itertools.count():
            x = da.random.default_rng(seed).random((2000, 2000), chunks=500)
            ((x + x.T) ** 2).mean(axis=0).std().compute()
            finish_unit()


def count_words(seed):
    import collections
    import json
    import random

    draw = random.Random(seed)
    rows = [{"word": f"w{draw.randrange(500)}", "weight": draw.random()} for _ in range(20_000)]
    return collections.Counter(row["word"] for row in json.loads(json.dumps(rows)))


def ray():
    import ray

    ray.init(
        num_cpus=2,
        include_dashboard=False,
        object_store_memory=200 << 20,
        _node_ip_address="127.0.0.1",
        log_to_driver=False,
    )
    count = ray.remote(count_words)
    while True:
        ray.get([count.remote(seed) for seed in range(4)])
        finish_unit()


class Images:
    def __len__(self):
        return 1 << 20

    def __getitem__(self, index):
        import torch

        image = torch.rand(3, 32, 32).flip(2)
        return (image - image.mean()) / image.std(), index % 10


def train(rank, store):
    import torch
    from torch import nn

    torch.distributed.init_process_group("gloo", f"file://{store}", rank=rank, world_size=2)
    layers = [nn.Conv2d(3, 16, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(3600, 10)]
    model = nn.parallel.DistributedDataParallel(nn.Sequential(*layers))
    optimizer = torch.optim.Adam(model.parameters())
    loader = torch.utils.data.DataLoader(Images(), 64, num_workers=2)
    for images, labels in itertools.chain.from_iterable(itertools.repeat(loader)):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()
        if rank == 0:
            finish_unit()


def ddp():
    os.environ.update(OMP_NUM_THREADS="1", GLOO_SOCKET_IFNAME="lo")
    store = os.path.abspath("store")
    train(0 if os.fork() else 1, store)


def asyncio_server():
    from programs import aiohttp_server

    work = aiohttp_server()
    while True:
        work()
        finish_unit()


if __name__ == "__main__":
    sys.stdout = open(os.dup(1), "w")  # noqa: SIM115
    os.dup2(2, 1)  # Gloo prints there
    {"dask": dask, "ray": ray, "ddp": ddp, "asyncio": asyncio_server}[sys.argv[1]]()
