# /// script
# [tool.scoreboard]
# answer = ['compare_suppliers|ask_supplier', 'one at a time|one by one|serial(ly)?\b|sequential']
# ///
"""Ray tasks that wait for a service are run one at a time.

Cause: compare_suppliers calls ray.get on each task before it submits the next. The thread in
verify_backups is a decoy: it is busy, but nothing waits for it.
"""

import hashlib
import json
import multiprocessing
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import ray

LATENCY = 0.15
SUPPLIERS = 60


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


def verify_backups():
    block = bytes(32 * 2**20)
    while True:
        hashlib.sha512(block).digest()
        time.sleep(0.03)


@ray.remote(num_cpus=0.5)
def ask_supplier(port, supplier):
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/offers/{supplier}") as reply:
        base = json.load(reply)["value"]
    return min(base / amount + amount * 0.002 for amount in range(1, 50_000))


def compare_suppliers(port):
    offers = []
    for supplier in range(SUPPLIERS):
        offers.append(ray.get(ask_supplier.remote(port, supplier)))
    return min(offers)


def main():
    port = start_service()
    ray.init(num_cpus=2, include_dashboard=False, object_store_memory=100 * 2**20)
    threading.Thread(target=verify_backups, daemon=True).start()
    print(compare_suppliers(port))
    ray.shutdown()


if __name__ == "__main__":
    main()
