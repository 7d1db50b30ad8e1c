# /// script
# [tool.scoreboard]
# environment = "training"
# answer = [
#   '__getitem__|remove_drift|Recordings',
#   'loader|loading|input pipeline|wait\w* for ((its|the|a|each|next) )*(batch|data|input)',
# ]
# ///
"""Training spends most of each step waiting for its data loader.

Cause: Recordings.__getitem__ runs the median filter remove_drift on each recording in every epoch,
in the training process, where it could have been done once beforehand.
"""

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset


def remove_drift(signal):
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(signal, 100, mode="edge"), 201)
    return signal - np.median(windows, axis=1)


class Recordings(Dataset):
    def __init__(self, count):
        rng = np.random.default_rng(11)
        self.labels = rng.integers(0, 3, count)
        beats = np.sin(np.arange(1024) * (0.1 + 0.05 * self.labels[:, None]))
        drift = rng.normal(0, 0.03, (count, 1024)).cumsum(axis=1)
        self.signals = (beats + drift + rng.normal(0, 0.4, (count, 1024))).astype("float32")

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, index):
        return torch.from_numpy(remove_drift(self.signals[index]))[None], self.labels[index]


def main():
    torch.manual_seed(0)
    torch.set_num_threads(1)
    model = nn.Sequential(
        nn.Conv1d(1, 16, 15, stride=2),
        nn.ReLU(),
        nn.Conv1d(16, 32, 9, stride=2),
        nn.ReLU(),
        nn.AdaptiveAvgPool1d(1),
        nn.Flatten(),
        nn.Linear(32, 3),
    )
    optimizer = torch.optim.Adam(model.parameters(), lr=0.003)
    batches = DataLoader(Recordings(256), batch_size=16, shuffle=True)
    for epoch in range(7):
        for signals, labels in batches:
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(model(signals), labels)
            loss.backward()
            optimizer.step()
        print(f"epoch {epoch}: loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
