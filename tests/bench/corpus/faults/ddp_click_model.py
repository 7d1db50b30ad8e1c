# /// script
# [tool.scoreboard]
# environment = "training"
# command = ["torchrun", "--nproc-per-node", "2", "--master-addr", "127.0.0.1"]
# answer = ['ranking_quality', 'rank 0|straggl|slow(est|er)? rank|other ranks?']
# ///
"""One rank does extra work in every step, and the other waits for it.

Cause: rank 0 alone calls ranking_quality on a large held-out set after each step.
"""

import os

os.environ["OMP_NUM_THREADS"] = "1"
os.environ["GLOO_SOCKET_IFNAME"] = "lo"

import torch
from torch import distributed, nn

STEPS = 110


def ranking_quality(model, features, clicks):
    with torch.no_grad():
        places = model(features).squeeze(1).argsort().argsort()
    return (places[clicks].float().mean() / len(clicks)).item()


def make_impressions(count):
    features = torch.randn(count, 64)
    return features, features[:, :4].sum(1) > 1


def main():
    distributed.init_process_group("gloo")
    torch.manual_seed(distributed.get_rank())
    network = nn.Sequential(
        nn.Linear(64, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 1)
    )
    model = nn.parallel.DistributedDataParallel(network)
    optimizer = torch.optim.Adam(model.parameters())
    held_out, curve = make_impressions(24_000), []
    for _ in range(STEPS):
        features, clicks = make_impressions(1500)
        optimizer.zero_grad()
        logits = model(features).squeeze(1)
        nn.functional.binary_cross_entropy_with_logits(logits, clicks.float()).backward()
        optimizer.step()
        if distributed.get_rank() == 0:
            curve.append(ranking_quality(network, *held_out))
    if curve:
        print(curve[-1])
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
