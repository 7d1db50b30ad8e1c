# /// script
# [tool.scoreboard]
# environment = "training"
# answer = ['save_state', 'stall|pause|periodic|checkpoint|every \d+\w* steps?']
# ///
"""Training stops every 25 steps to write a checkpoint.

Cause: save_state compresses the model and the optimizer's state on the training thread. The array
in demand_scale is a decoy, as it is freed at once.
"""

import gzip

import torch
from torch import nn

STEPS = 125


def demand_scale():
    return torch.rand(60_000_000).std().item()


def save_state(model, optimizer):
    with gzip.open("latest.pt.gz", "wb") as out:
        torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict()}, out)


def main():
    torch.set_num_threads(1)
    torch.manual_seed(0)
    scale = demand_scale()
    model = nn.Sequential(
        nn.Linear(256, 1024), nn.Tanh(), nn.Linear(1024, 1024), nn.Tanh(), nn.Linear(1024, 7)
    )
    optimizer = torch.optim.Adam(model.parameters(), 1e-4, fused=True)
    for step in range(1, STEPS + 1):
        weeks = torch.rand(32, 256) / scale
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(weeks), weeks[:, -7:])
        loss.backward()
        optimizer.step()
        if step % 25 == 0:
            save_state(model, optimizer)
    print(loss.item())


if __name__ == "__main__":
    main()
