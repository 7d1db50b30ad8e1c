"""A little of all that a profile shows, for builds of Python that may lack some modules.

It takes no argument, and so can be frozen.
"""

import asyncio
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor


class Row:
    def __init__(self, number):
        self.label = f"row {number:09d}"


def start(name, function, *arguments):
    threading.Thread(target=function, name=name, args=arguments, daemon=True).start()


def spin(seconds):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:  # at spin
        pass


def pooled():
    time.sleep(3600)


async def serve():
    while True:
        spin(0.02)
        await asyncio.sleep(0)


async def main():
    task = asyncio.create_task(serve(), name="server")
    print(os.getpid(), flush=True)
    await task


ROWS = [Row(number) for number in range(20000)]
BLOBS = [bytes([1]) * 1000 for _ in range(10000)]
LARGE = [bytes([2]) * (3 << 20) for _ in range(4)]
lock = threading.Lock()
lock.acquire()
start("sleep", time.sleep, 3600)
start("lock", lock.acquire)
start("io", os.read, os.pipe()[0], 1)
start("rival", spin, 3600)
ThreadPoolExecutor(thread_name_prefix="pool").submit(pooled)
asyncio.run(main())
