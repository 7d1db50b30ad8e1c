# /// script
# [tool.scoreboard]
# ///
"""Nothing is wrong: asyncio.gather keeps 50 requests in flight on one aiohttp session."""

import asyncio

import aiohttp
from aiohttp import web

DEVICES = 1_650


async def report_status(request):
    await asyncio.sleep(0.2)
    return web.json_response({"battery": int(request.match_info["device"]) % 100})


async def poll(session, device):
    async with session.get(f"/devices/{device}") as reply:
        return (await reply.json())["battery"]


async def main():
    gateway = web.Application()
    gateway.router.add_get("/devices/{device}", report_status)
    runner = web.AppRunner(gateway)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    url = f"http://127.0.0.1:{runner.addresses[0][1]}"
    async with aiohttp.ClientSession(url, connector=aiohttp.TCPConnector(limit=50)) as session:
        levels = await asyncio.gather(*(poll(session, device) for device in range(DEVICES)))
    await runner.cleanup()
    print(sum(level < 20 for level in levels))


if __name__ == "__main__":
    asyncio.run(main())
