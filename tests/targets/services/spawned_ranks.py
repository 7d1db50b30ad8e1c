"""Two ranks with a loader each, under torchrun or else spawned from here."""

import os
import time

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader


def train(rank):
    dist.init_process_group("gloo", f"file://{os.getcwd()}/meeting", rank=rank, world_size=2)
    for _ in DataLoader(range(10), num_workers=1, multiprocessing_context="fork"):
        time.sleep(0.2 * rank)  # at sleep
        dist.all_reduce(torch.ones(1))
    dist.destroy_process_group()


if __name__ == "__main__":
    if "LOCAL_RANK" in os.environ:
        train(int(os.environ["RANK"]))
    else:
        torch.multiprocessing.spawn(train, nprocs=2)
