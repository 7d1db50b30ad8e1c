"""Starts light jobs without end. Each notes, by its own clock, when it was in `measured`.

usage: comings_and_goings.py DIARY [KIND]
"""

import os
import random
import subprocess
import sys
import time

DIARY = sys.argv[1]


def note(word):
    with open(DIARY, "a") as diary:
        diary.write(f"{word} {os.getpid()} {time.monotonic()}\n")


def measured(work, *arguments):
    note("in")
    work(*arguments)
    note("out")


def potter(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        sum(range(5000))
        time.sleep(0.1)


def script():
    time.sleep(1)  # in which it is discovered
    measured(potter, random.uniform(0.5, 6))


def task(seconds):
    measured(potter, seconds)


def pool():
    import multiprocessing

    with multiprocessing.get_context("fork").Pool(2) as workers:
        time.sleep(1)
        workers.map(task, [random.uniform(0.5, 3) for _ in range(random.randint(8, 40))])


def server():
    import asyncio

    async def answer(reader, writer):
        line = await reader.readline()
        await asyncio.sleep(0.2)
        writer.write(line)
        writer.close()

    async def serve(requests):
        listener = await asyncio.start_server(answer, "127.0.0.1", 0)
        for _ in range(requests):
            reader, writer = await asyncio.open_connection(*listener.sockets[0].getsockname())
            writer.write(b"hello\n")
            await reader.readline()
            writer.close()
            await asyncio.sleep(0.3)
        listener.close()

    time.sleep(1)
    measured(asyncio.run, serve(random.randint(40, 200)))


def witness():
    """Is there from first to last, so that any moment that is missing or doubled shows."""
    print(flush=True)
    jobs = {}
    while True:
        for kind in "script", "pool", "server":
            if kind not in jobs or jobs[kind].poll() is not None:
                jobs[kind] = subprocess.Popen([sys.executable, "-S", __file__, DIARY, kind])
        time.sleep(2)


globals()[sys.argv[2] if sys.argv[2:] else "witness"]()
