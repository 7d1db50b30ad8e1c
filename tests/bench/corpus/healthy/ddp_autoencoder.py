# /// script
# [tool.scoreboard]
# environment = "training"
# command = ["torchrun", "--nproc-per-node", "2", "--master-addr", "127.0.0.1"]
# ///
"""Nothing is wrong: two ranks train on equal shards, with far more computing than communication."""

import os

os.environ["OMP_NUM_THREADS"] = "1"
os.environ["GLOO_SOCKET_IFNAME"] = "lo"

import torch
from torch import distributed, nn

EPOCHS = 14


def main():
    distributed.init_process_group("gloo")
    torch.manual_seed(distributed.get_rank())
    shard = torch.randn(10, 4096, 128)
    network = nn.Sequential(
        nn.Linear(128, 384),
        nn.ReLU(),
        nn.Linear(384, 32),
        nn.Linear(32, 384),
        nn.ReLU(),
        nn.Linear(384, 128),
    )
    model = nn.parallel.DistributedDataParallel(network)
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(EPOCHS):
        for batch in shard:
            optimizer.zero_grad()
            loss = nn.functional.mse_loss(model(batch), batch)
            loss.backward()
            optimizer.step()
    if distributed.get_rank() == 0:
        print(loss.item())
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
