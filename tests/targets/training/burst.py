"""Waits for its first batch, and then makes all of its steps within a few ticks.

usage: burst.py OPTIMIZER
"""

import sys
import time

import torch
import torch._dynamo  # an optimizer would import it, and take long


class Rows(torch.utils.data.IterableDataset):
    def __iter__(self):
        time.sleep(0.5)
        return iter(torch.randn(24, 4))


def train():
    model = torch.nn.Linear(4, 4, bias=False)
    optimizer = getattr(torch.optim, sys.argv[1])(model.parameters(), 1e-5)
    for rows in torch.utils.data.DataLoader(Rows()):
        model(rows).sum().backward()
        optimizer.step()
    time.sleep(0.1)  # for a tick to see the last step


print("ready", flush=True)
sys.stdin.readline()
train()
print("done", flush=True)
