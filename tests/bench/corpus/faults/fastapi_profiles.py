# /// script
# [tool.scoreboard]
# environment = "services"
# answer = ['show_profile|lookup_member', 'event.loop']
# ///
"""An async FastAPI handler makes a blocking call, so requests cannot overlap.

Cause: show_profile calls lookup_member, which uses urllib, on the event loop's thread.
"""

import json
import multiprocessing
import socket
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import uvicorn
from fastapi import FastAPI

LATENCY = 0.04
REQUESTS = 160
app = FastAPI()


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


def lookup_member(member):
    with urllib.request.urlopen(f"http://127.0.0.1:{app.state.directory}/{member}") as reply:
        return json.load(reply)


@app.get("/profiles/{member}")
async def show_profile(member: int):
    record = lookup_member(member)
    return {"member": member, "badges": [record["value"] % rank for rank in range(1, 500)]}


def visit(url):
    with urllib.request.urlopen(url) as reply:
        return len(reply.read())


def send_traffic(port, done):
    urls = [f"http://127.0.0.1:{port}/profiles/{member}" for member in range(REQUESTS)]
    try:
        with ThreadPoolExecutor(12) as pool:
            print(sum(pool.map(visit, urls)))
    finally:
        done.set()


def stop_when(done, server):
    done.wait()
    server.should_exit = True


def main():
    app.state.directory = start_service()
    listener = socket.create_server(("127.0.0.1", 0))
    done = multiprocessing.Event()
    visitors = multiprocessing.Process(target=send_traffic, args=(listener.getsockname()[1], done))
    visitors.start()
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(stop_when, done, server)
        server.run([listener])
    visitors.join()
    raise SystemExit(visitors.exitcode)


if __name__ == "__main__":
    main()
