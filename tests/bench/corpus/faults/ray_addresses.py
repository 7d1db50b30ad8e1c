# /// script
# [tool.scoreboard]
# answer = ['Geocoder', 'bottleneck|limit|slowest|holds? (up|back)|starv']
# ///
"""One stage of a Ray Data pipeline limits the rest.

Cause: Geocoder waits 250 ms for a service for each batch and has a pool of one actor, so the
stages before and after it are idle.
"""

import json
import multiprocessing
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import ray

LATENCY = 0.25
BATCHES = 44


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


def clean_addresses(batch):
    return {"postcode": batch["id"] * 7919 % 100_000}


class Geocoder:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}/areas/"

    def __call__(self, batch):
        with urllib.request.urlopen(f"{self.url}{batch['postcode'][0]}") as reply:
            origin = json.load(reply)["value"]
        return {"east": origin + batch["postcode"] % 300, "north": batch["postcode"] // 300}


def assign_zones(batch):
    return {"zone": np.hypot(batch["east"], batch["north"]) // 50}


def main():
    port = start_service()
    ray.init(num_cpus=2, include_dashboard=False, object_store_memory=200 * 2**20)
    zones = (
        ray.data.range(BATCHES * 5000, override_num_blocks=BATCHES)
        .map_batches(clean_addresses, batch_size=None)
        .map_batches(
            Geocoder,
            fn_constructor_args=(port,),
            batch_size=5000,
            num_cpus=0,
            compute=ray.data.ActorPoolStrategy(size=1),
        )
        .map_batches(assign_zones, batch_size=None)
    )
    print(sum(batch["zone"].sum() for batch in zones.iter_batches(batch_size=None)))
    ray.shutdown()


if __name__ == "__main__":
    main()
