# /// script
# [tool.scoreboard]
# answer = ['locate', '\block']
# ///
"""Threads queue for the lock of a cache.

Cause: Geocoder.locate holds the one lock of its cache while it waits for the remote service, so
twelve threads make one request at a time.
"""

import math
import multiprocessing
import random
import socket
import socketserver
import threading
import time
from concurrent.futures import ThreadPoolExecutor


class Gazetteer(socketserver.StreamRequestHandler):
    def handle(self):
        rng = random.Random(self.rfile.readline())
        time.sleep(0.03)
        self.wfile.write(f"{rng.uniform(50, 56)} {rng.uniform(-4, 1)}\n".encode())


class Geocoder:
    def __init__(self, address):
        self.address = address
        self.known = {}
        self.guard = threading.Lock()

    def ask(self, town):
        with socket.create_connection(self.address) as link, link.makefile() as reply:
            link.sendall(f"{town}\n".encode())
            return tuple(map(float, reply.readline().split()))

    def locate(self, town):
        with self.guard:
            if town not in self.known:
                self.known[town] = self.ask(town)
            return self.known[town]


def nearest_depot(geocoder, depots, town):
    point = geocoder.locate(town)
    return min(math.dist(point, depot) for depot in depots)


def main():
    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Gazetteer)
    service = multiprocessing.Process(target=server.serve_forever, daemon=True)
    service.start()
    rng = random.Random(12)
    depots = [(rng.uniform(50, 56), rng.uniform(-4, 1)) for _ in range(6000)]
    towns = [f"town-{rng.randrange(260)}" for _ in range(500)]
    geocoder = Geocoder(server.server_address)
    with ThreadPoolExecutor(12) as pool:
        distances = list(pool.map(lambda town: nearest_depot(geocoder, depots, town), towns))
    service.terminate()
    service.join()
    print(f"mean distance {sum(distances) / len(distances):.3f}")


if __name__ == "__main__":
    main()
