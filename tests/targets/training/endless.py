"""A rank under torchrun, which trains until it is ended."""

import itertools
import time

import torch
import torch.distributed as dist


def train():
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(200, 200))
    optimizer = torch.optim.SGD(model.parameters(), 1e-5)
    for step in itertools.count():
        model(torch.randn(32, 200)).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        if step == 100:
            print("training", flush=True)
        if step > 100:
            time.sleep(0.1)  # the cores are wanted elsewhere


dist.init_process_group("gloo")
train()
