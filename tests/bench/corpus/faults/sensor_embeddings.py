# /// script
# [tool.scoreboard]
# environment = "training"
# answer = [
#     'embed_windows|OpenMP|OMP_NUM_THREADS|BLAS',
#     'too many threads|oversubscri|more threads than|\d+ (\w+ ){0,2}threads.* \d+ (cores|CPUs)',
# ]
# has-fix = true
# ///
"""PyTorch runs 48 OpenMP threads on two cores.

Cause: the thread count was set for a larger machine, so each small operation in embed_windows
wakes and waits for threads that have no core.
"""

import os

import torch

FIXED = os.environ.get("FIXED") == "1"
BATCHES = 1_000


def embed_windows(model):
    total = 0.0
    with torch.inference_mode():
        for _ in range(BATCHES):
            total += model(torch.rand(256, 32)).mean().item()
    return total / BATCHES


def main():
    torch.set_num_threads(2 if FIXED else 48)
    torch.manual_seed(0)
    layers = [torch.nn.Linear(32, 160)]
    for _ in range(3):
        layers += [torch.nn.LayerNorm(160), torch.nn.Tanh(), torch.nn.Linear(160, 160)]
    print(round(embed_windows(torch.nn.Sequential(*layers)), 4))


if __name__ == "__main__":
    main()
