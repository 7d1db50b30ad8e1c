"""Spends the given times in its functions, by turns.

usage: mix.py ROUNDS FUNCTION=SECONDS... [then ROUNDS FUNCTION=SECONDS...]
"""

import sys
import time


def parse(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


def score(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


def rest(seconds):
    time.sleep(seconds)


def fetch(seconds):
    time.sleep(seconds)


print("ready", flush=True)
for phase in " ".join(sys.argv[1:]).split(" then "):
    rounds, *parts = phase.split()
    for _ in range(int(rounds)):
        for part in parts:
            name, seconds = part.split("=")
            globals()[name](float(seconds))
