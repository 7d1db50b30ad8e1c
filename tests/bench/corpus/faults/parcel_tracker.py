# /// script
# [tool.scoreboard]
# answer = ['carrier_status', 'event.loop']
# has-fix = true
# ///
"""Coroutines that should overlap make a blocking HTTP call.

Cause: carrier_status uses urllib on the event loop's thread, so no other coroutine runs meanwhile.
"""

import asyncio
import hashlib
import json
import multiprocessing
import os
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FIXED = os.environ.get("FIXED") == "1"
LATENCY = 0.04
PARCELS = 165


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


def carrier_status(port, parcel):
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/parcels/{parcel}") as reply:
        return json.load(reply)


def sign_notice(status):
    return hashlib.sha256(json.dumps(status).encode() * 10_000).hexdigest()


async def track(port, parcel, slots):
    async with slots:
        if FIXED:
            status = await asyncio.to_thread(carrier_status, port, parcel)
        else:
            status = carrier_status(port, parcel)
        await asyncio.sleep(0.01)
        return sign_notice(status)


async def main(port):
    slots = asyncio.Semaphore(16)
    notices = await asyncio.gather(*(track(port, parcel, slots) for parcel in range(PARCELS)))
    print(len(set(notices)))


if __name__ == "__main__":
    asyncio.run(main(start_service()))
