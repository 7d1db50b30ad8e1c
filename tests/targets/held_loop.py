"""An event loop with a heartbeat, beside a call that blocks it or else goes to a thread."""

import asyncio
import sys
import time


def look_up():
    time.sleep(0.2)


async def beat():
    while True:
        await asyncio.sleep(0.01)


async def main():
    heartbeat = asyncio.create_task(beat())
    for _ in range(8):
        if sys.argv[1] == "held":
            look_up()
        else:
            await asyncio.to_thread(look_up)
        await asyncio.sleep(0.1)
    heartbeat.cancel()


asyncio.run(main())
