"""Keeps a real GPU busy, then idle, by turns. usage: gpu_load.py SECONDS_OF_EACH ROUNDS"""

import sys
import time

import torch


def train(matrix, seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        (matrix @ matrix).sum().item()


def load_data(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        sum(range(10_000))


matrix = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)
train(matrix, 0.2)
print("ready", flush=True)
sys.stdin.readline()
for _ in range(int(sys.argv[2])):
    load_data(float(sys.argv[1]))
    train(matrix, float(sys.argv[1]))
load_data(1)
print("done", flush=True)
sys.stdin.readline()
