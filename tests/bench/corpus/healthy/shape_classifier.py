# /// script
# [tool.scoreboard]
# environment = "training"
# ///
"""Nothing is wrong: one process trains a small network on batches that are already in memory."""

import torch
from torch import nn

EPOCHS = 4


def train_epoch(model, optimizer, images, labels):
    for batch in torch.randperm(len(images)).split(64):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(images[batch]), labels[batch])
        loss.backward()
        optimizer.step()
    return loss.item()


def main():
    torch.set_num_threads(2)
    torch.manual_seed(0)
    images = torch.randn(2560, 1, 28, 28)
    labels = images.flatten(1)[:, :6].argmax(1)
    model = nn.Sequential(
        nn.Conv2d(1, 32, 3, 2),
        nn.ReLU(),
        nn.Conv2d(32, 64, 3),
        nn.ReLU(),
        nn.Conv2d(64, 64, 3),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(64 * 81, 6),
    )
    optimizer = torch.optim.AdamW(model.parameters())
    for epoch in range(EPOCHS):
        print(epoch, train_epoch(model, optimizer, images, labels))


if __name__ == "__main__":
    main()
