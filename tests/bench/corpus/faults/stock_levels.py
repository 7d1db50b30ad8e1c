# /// script
# [tool.scoreboard]
# answer = ['collect_levels|query_warehouse', 'one at a time|one by one|serial(ly)?\b|sequential']
# has-fix = true
# ///
"""Independent requests are awaited one at a time.

Cause: collect_levels awaits query_warehouse in a loop, where asyncio.gather would overlap them. The
thread in archive_logs is a decoy: it is busy, but nothing waits for it.
"""

import asyncio
import json
import multiprocessing
import os
import random
import statistics
import threading
import time
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import aiohttp

FIXED = os.environ.get("FIXED") == "1"
LATENCY = 0.05
ITEMS = 130


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        time.sleep(LATENCY)
        body = json.dumps({"path": self.path, "value": sum(self.path.encode())}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128


def start_service():
    server = Server(("127.0.0.1", 0), Handler)
    multiprocessing.Process(target=server.serve_forever, daemon=True).start()
    server.server_close()
    return server.server_port


async def query_warehouse(session, item):
    async with session.get(f"/items/{item}") as reply:
        return json.loads(await reply.read())["value"]


async def collect_levels(port):
    connector = aiohttp.TCPConnector(limit=20)
    async with aiohttp.ClientSession(f"http://127.0.0.1:{port}", connector=connector) as session:
        if FIXED:
            return await asyncio.gather(*(query_warehouse(session, item) for item in range(ITEMS)))
        levels = []
        for item in range(ITEMS):
            levels.append(await query_warehouse(session, item))
        return levels


def archive_logs():
    lines = random.Random(0).randbytes(2_000_000).hex().encode()
    while True:
        zlib.compress(lines)


def days_of_cover(level):
    rng = random.Random(level)
    return statistics.median(level / rng.uniform(5, 40) for _ in range(10_000))


if __name__ == "__main__":
    service = start_service()
    threading.Thread(target=archive_logs, daemon=True).start()
    stock = asyncio.run(collect_levels(service))
    print(min(map(days_of_cover, stock)))
