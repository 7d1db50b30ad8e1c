# /// script
# requires-python = "==3.11.*"
# dependencies = [
#     "aiohttp==3.10.10", "aiohappyeyeballs==2.7.1", "aiosignal==1.4.0", "attrs==26.1.0",
#     "frozenlist==1.8.0", "idna==3.22", "multidict==6.1.0", "propcache==0.5.4",
#     "typing-extensions==4.16.0", "yarl==1.17.1",
# ]
# [tool.scoreboard]
# answer = ['grows|leak', '_build_middlewares|lru_cache']
# fixed = [
#     "aiohttp==3.10.11", "aiohappyeyeballs==2.7.1", "aiosignal==1.4.0", "attrs==26.1.0",
#     "frozenlist==1.8.0", "idna==3.22", "multidict==6.1.0", "propcache==0.5.4",
#     "typing-extensions==4.16.0", "yarl==1.17.1",
# ]
# ///
"""A server with a middleware keeps every request for a path that it does not have.

Report: https://github.com/aio-libs/aiohttp/pull/9852
Cause: The unbounded lru_cache on _build_middlewares is keyed by handler, and each 404 has a new
handler, which holds its exception, traceback and request. The fix leaves those out.
"""

import asyncio
import collections

import aiohttp
from aiohttp import web


@web.middleware
async def add_version(request, handler):
    response = await handler(request)
    response.headers["X-Version"] = "2"
    return response


async def item(request):
    return web.json_response({"id": request.match_info["id"]})


async def main():
    app = web.Application(middlewares=[add_version])
    app.router.add_get("/v2/items/{id}", item)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    host, port = runner.addresses[0]
    statuses = collections.Counter()
    headers = {"Authorization": "Bearer " + "t" * 4000, "X-Features": "beta," * 600}
    async with aiohttp.ClientSession(f"http://{host}:{port}", headers=headers) as session:
        for n in range(9000):
            version = "v1" if n % 10 else "v2"
            async with session.get(f"/{version}/items/{n}") as response:
                await response.read()
                statuses[response.status] += 1
    await runner.cleanup()
    print(statuses)


asyncio.run(main())
