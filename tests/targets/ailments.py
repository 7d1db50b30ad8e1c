"""Tasks, sick and well, for clinic.py. Workers import this, so their frames name this file."""

import hashlib
import os
import pickle
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy

kept = []
penalty = 0


def during(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        yield


def parse(seconds):
    for _ in during(seconds):
        sum(range(20_000))  # at parse


def score(seconds):
    for _ in during(seconds):
        max(range(20_000))  # at score


def digest(seconds):
    block = bytes(4 << 20)
    for _ in during(seconds):
        hashlib.sha256(block)  # at digest


def order(seconds):
    numbers = numpy.random.default_rng(0).random(200_000)
    for _ in during(seconds):
        numpy.sort(numbers)  # at order


def download(seconds):
    near, far = socket.socketpair()
    with near, far:
        threading.Timer(seconds, far.send, [b"!"]).start()
        near.recv(1)  # at download


def ordinary(seconds, lingering=None):
    """No part takes over a quarter of it, but for the one that lingers."""
    for part in (parse, score, download, time.sleep):
        part(seconds / 4)
    if lingering:
        globals()[lingering[0]](lingering[1])


def fetch(seconds):
    ordinary(seconds)
    if penalty:
        download(penalty)


def slow_down(seconds):
    global penalty
    penalty = seconds


def fan_out(work, threads, seconds):
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(globals()[work], threads * [seconds]))


def stack_images(mebibytes):
    images = numpy.ones(mebibytes << 20, dtype="u1")  # at stack_images
    ordinary(0.4)
    return images.size


def list_rows(mebibytes):
    rows = [str(n).zfill(975) for n in range(mebibytes << 10)]  # at list_rows
    ordinary(0.4)
    return len(rows)


def remember(scratch_mebibytes):
    scratch = b"s" * (scratch_mebibytes << 20)
    parse(0.02)
    kept.append(b"k" * (2 << 20))  # at remember
    score(0.02)
    del scratch
    time.sleep(0.03)


def forget():
    kept.clear()


def vanish():
    parse(0.2)
    time.sleep(0.1), os.kill(os.getpid(), signal.SIGKILL)  # at vanish


def crash():
    parse(0.2)
    time.sleep(0.1), os.abort()  # at crash


def make_records(count):
    return [{"id": n, "name": str(n)} for n in range(count)]


def count_records(records):
    return len(records)


def snapshot(seconds):
    records = make_records(20_000)
    for _ in during(seconds):
        pickle.loads(pickle.dumps(records))  # at snapshot


def use_gpu(percent, work, seconds):
    """Writes the script of nvml_double.c."""
    script = os.environ["NVML_SCRIPT"]
    with open(script + ".new", "w") as draft:
        print(f"process {os.getpid()} 900 {percent}", file=draft)
    os.rename(script + ".new", script)
    if work:
        globals()[work](seconds)


def train(steps, extra_seconds, meet):
    for step in range(steps):
        time.sleep(0.03)
        if extra_seconds:
            parse(extra_seconds)
        meet(step)


class Service:
    def call(self, work, *arguments):
        return globals()[work](*arguments)
