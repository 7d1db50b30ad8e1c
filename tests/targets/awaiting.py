"""asyncio tasks that are suspended, and one that keeps the loop to itself."""

import asyncio
import time


async def acquire(lock):
    async with lock:  # at acquire
        pass


async def handle(lock):
    await acquire(lock)  # at handle


async def unstarted():
    pass


async def main():
    lock = asyncio.Lock()
    await lock.acquire()
    tasks = [asyncio.create_task(handle(lock), name=f"request-{n}") for n in range(20)]
    tasks.append(asyncio.create_task(asyncio.sleep(3600)))
    await asyncio.sleep(0)
    tasks.append(asyncio.create_task(unstarted(), name="late"))
    print("ready", flush=True)
    time.sleep(3600)


asyncio.run(main())
