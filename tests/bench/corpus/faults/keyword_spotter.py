# /// script
# [tool.scoreboard]
# environment = "training"
# answer = [
#     '__getitem__|Recordings|remove_hum',
#     'data.?load|loader|loading|input pipeline|waits? for (data|input|batch)',
# ]
# ///
"""Training spends most of each step waiting for its batch.

Cause: Recordings.__getitem__ filters each clip in Python in remove_hum, and the DataLoader has no
workers.
"""

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

STEPS = 130


def remove_hum(samples):
    level, filtered = 0.0, []
    for sample in samples:
        level += 0.02 * (sample - level)
        filtered.append(sample - level)
    return filtered


class Recordings(Dataset):
    def __len__(self):
        return STEPS * 32

    def __getitem__(self, index):
        clip = remove_hum(np.random.default_rng(index).normal(size=12_000).tolist())
        return torch.tensor(clip[::12]), index % 12


def main():
    torch.set_num_threads(1)
    model = nn.Sequential(nn.Linear(1000, 512), nn.GELU(), nn.Linear(512, 12))
    optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)
    for clips, words in DataLoader(Recordings(), batch_size=32):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(clips), words)
        loss.backward()
        optimizer.step()
    print(loss.item())


if __name__ == "__main__":
    main()
