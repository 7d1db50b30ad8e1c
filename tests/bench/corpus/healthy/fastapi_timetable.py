# /// script
# [tool.scoreboard]
# environment = "services"
# ///
"""Nothing is wrong: an async FastAPI handler awaits its back end while 24 clients send requests."""

import asyncio
import http.client
import multiprocessing
import socket
from concurrent.futures import ThreadPoolExecutor

import uvicorn
from fastapi import FastAPI

CLIENTS = 24
REQUESTS = 120
app = FastAPI()


async def current_delay(stop):
    await asyncio.sleep(0.05)
    return stop % 4


@app.get("/stops/{stop}")
async def departures(stop: int):
    delay = await current_delay(stop)
    return {"stop": stop, "minutes": [minute + delay for minute in range(0, 60, 6)]}


def browse(port):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    received = 0
    for stop in range(REQUESTS):
        connection.request("GET", f"/stops/{stop}")
        received += len(connection.getresponse().read())
    connection.close()
    return received


def send_traffic(port):
    with ThreadPoolExecutor(CLIENTS) as pool:
        print(sum(pool.map(browse, [port] * CLIENTS)))


async def serve(listener, visitors):
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    serving = asyncio.create_task(server.serve([listener]))
    await asyncio.to_thread(visitors.join)
    server.should_exit = True
    await serving


def main():
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    visitors = multiprocessing.Process(target=send_traffic, args=(listener.getsockname()[1],))
    visitors.start()
    asyncio.run(serve(listener, visitors))
    raise SystemExit(visitors.exitcode)


if __name__ == "__main__":
    main()
