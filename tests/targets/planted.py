"""The hot functions of the cluster tests. Workers import this, so their frames name this file."""

import time


def hot_on_head(seconds):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        sum(range(20_000))  # at hot_on_head


def hot_on_worker(seconds):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        sum(range(20_000))  # at hot_on_worker


def hot_in_actor(seconds):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        sum(range(20_000))  # at hot_in_actor
