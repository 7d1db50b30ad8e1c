"""Ranks that meet after each step, through their launcher. One may be stuck, or slow.

usage: ranks.py COUNT ODD_RANK stuck | slow
"""

import os
import subprocess
import sys
import time


def meet():
    os.write(1, b".")
    os.read(0, 1)  # at meet


def read_shard(seconds):
    time.sleep(seconds)  # at read_shard


def train(seconds):
    while True:
        time.sleep(0.02)
        if seconds:
            read_shard(seconds)
        meet()


def launch(count, *arguments):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    command = [sys.executable, "-S", __file__, count, *arguments]
    ranks = [subprocess.Popen(command, env={"RANK": str(n)}, **pipes) for n in range(int(count))]
    for rank in ranks:
        rank.stdout.read(1)
    print("ready", flush=True)
    while True:
        for rank in ranks:
            rank.stdin.write(b".")
        for rank in ranks:
            rank.stdout.read(1)


if "RANK" in os.environ:
    meet()
    train({"stuck": 3600, "slow": 0.08}[sys.argv[3]] * (os.environ["RANK"] == sys.argv[2]))
else:
    launch(*sys.argv[1:])
