"""A PyTorch loop with faults to order. It waits for a line, trains, and prints its own timers.

usage: loop.py [NAME=VALUE]...
"""

import collections
import gc
import json
import os
import signal
import statistics
import sys
import tempfile
import time

import torch
import torch._dynamo  # an optimizer would import it, and take long
import torch.distributed as dist
from torch import nn
from torch.utils.data import DataLoader, Dataset

OPTIONS = {"ranks": 1, "steps": 60, "width": 600, "optimizer": "AdamW", "accumulate": 1}
OPTIONS.update(workers=0, fault="", first=0, wrap="ddp", pause=0.0)
for word in sys.argv[1:]:
    name, value = word.split("=")
    OPTIONS[name] = type(OPTIONS[name])(value)
FAULTS = OPTIONS["fault"].split(",")


def fetch(index):
    time.sleep(0.002)  # at fetch


class Rows(Dataset):
    def __init__(self, is_slow):
        self.is_slow, self.row = is_slow, torch.randn(OPTIONS["width"])

    def __len__(self):
        return 1 << 20

    def __getitem__(self, index):
        if self.is_slow:
            fetch(index)
        if "stuck-loader" in FAULTS and index == 32 * 20:
            time.sleep(1000)  # at stuck
        return self.row


class Model(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.first, self.second = nn.Linear(width, width), nn.Linear(width, width)

    def forward(self, rows):
        return self.second(self.first(rows).relu()).square().mean()


def augment(seconds):
    time.sleep(seconds)  # at augment


def write_out(model):
    with tempfile.TemporaryFile() as file:
        torch.save(model.state_dict(), file)
        time.sleep(0.4)  # at write


def score(model, rows, seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        model(rows)  # at score


def poll():
    while not os.path.exists("/never"):  # at poll
        pass


def misbehave(rank, step, model, rows, others):
    if "checkpoint" in FAULTS and rank == 0 and step % 25 == 24:
        write_out(model)
    if "gc" in FAULTS and rank == 1 and step % 20 == 7:
        gc.collect()  # at collect
    if "scoring" in FAULTS and step % 30 == 12:
        score(model, rows, 0.5)
    if step != 20 or not others:
        return
    if rank == 1 and "spin" in FAULTS:
        poll()
    if rank == 1 and "long-scoring" in FAULTS:
        score(model, rows, 24)
    if rank == 1 and "die" in FAULTS:
        if not os.fork():  # which keeps its sockets open, as a GPU's peers would not notice
            keep_sockets()
            os.execvp("sleep", ["sleep", "1000"])
        os.kill(os.getpid(), signal.SIGKILL)
    if not (rank == 2 and "mismatch" in FAULTS):
        dist.barrier(others)  # at barrier


def keep_sockets():
    for name in os.listdir("/proc/self/fd"):
        if os.path.exists(f"/proc/self/fd/{name}") and int(name) > 2:
            os.set_inheritable(int(name), True)


def train(rank, meeting):
    model = bare = Model(OPTIONS["width"])
    others = None
    if OPTIONS["ranks"] > 1:
        dist.init_process_group("gloo", f"file://{meeting}", rank=rank, world_size=OPTIONS["ranks"])
        others = dist.new_group()
        if OPTIONS["wrap"] == "fsdp":
            from torch.distributed.fsdp import fully_shard

            fully_shard(model, mesh=dist.init_device_mesh("cpu", (OPTIONS["ranks"],)))
        else:
            model = nn.parallel.DistributedDataParallel(model)
    weights = [p for p in model.parameters() if p.dim() == 2 or OPTIONS["optimizer"] != "Muon"]
    optimizer = getattr(torch.optim, OPTIONS["optimizer"])(weights, 1e-5)
    is_slow = "data" in FAULTS or ("one-loader" in FAULTS and rank == 1)
    loader = DataLoader(Rows(is_slow), 32, num_workers=OPTIONS["workers"])
    garbage = [[n] for n in range(1_500_000)] if "gc" in FAULTS and rank == 1 else None
    spent, durations, global_step = collections.Counter(), [], OPTIONS["first"]
    began = mark = time.perf_counter()

    def lap(phase):
        nonlocal mark
        spent[phase] -= mark - (mark := time.perf_counter())

    for batch, rows in enumerate(loader):  # at loader
        lap("data")
        if rank == 1 and ("rank" in FAULTS or ("later" in FAULTS and global_step >= 40)):
            augment(0.05)
            lap("other")
        loss = model(rows)
        lap("forward")
        loss.backward()  # at backward
        lap("backward")
        if (batch + 1) % OPTIONS["accumulate"]:
            continue
        optimizer.step()
        optimizer.zero_grad()
        lap("optimizer")
        misbehave(rank, global_step, bare, rows, others)
        if OPTIONS["pause"]:
            time.sleep(OPTIONS["pause"])
        lap("other")
        durations.append(mark - began)
        began = mark
        global_step += 1
        if len(durations) == OPTIONS["steps"]:
            break
    with open(f"{meeting}.{rank}", "w") as file:
        json.dump({"median": statistics.median(durations), **spent}, file)
    time.sleep(0.1)  # for a tick to see the last step
    del garbage


def main():
    torch.set_num_threads(1)
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    meeting = os.path.abspath("meeting")
    if "RANK" in os.environ:
        print("ready", flush=True)
        train(int(os.environ["RANK"]), meeting)
        return
    print("ready", flush=True)
    sys.stdin.readline()
    if OPTIONS["ranks"] == 1:
        train(0, meeting)
    else:
        # Joining them would end the others when one dies.
        ranks = torch.multiprocessing.start_processes(
            train, [meeting], OPTIONS["ranks"], join=False, start_method="fork"
        )
        for process in ranks.processes:
            process.join()
    timers = []
    for rank in range(OPTIONS["ranks"]):
        with open(f"{meeting}.{rank}") as file:
            timers.append(json.load(file))
    print(json.dumps(timers), flush=True)


main()
