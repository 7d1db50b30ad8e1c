# /// script
# [tool.scoreboard]
# answer = ['rate_for', '(?<!interpreter )\block|mutex']
# has-fix = true
# ///
"""Eight threads queue for one lock.

Cause: RateBook.rate_for holds the lock during its HTTP request, though only the dictionary needs
it. The thread in renew_keys is a decoy: it is busy, but nothing waits for it.
"""

import hashlib
import json
import multiprocessing
import os
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FIXED = os.environ.get("FIXED") == "1"
LATENCY = 0.03
ORDERS = 220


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


class RateBook:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}/rates/"
        self.guard = threading.Lock()
        self.rates = {}

    def request(self, day):
        with urllib.request.urlopen(f"{self.url}{day}") as reply:
            return Decimal(json.load(reply)["value"]) / 700

    def rate_for(self, day):
        if FIXED:
            rate = self.rates.get(day) or self.request(day)
            with self.guard:
                return self.rates.setdefault(day, rate)
        with self.guard:
            if day not in self.rates:
                self.rates[day] = self.request(day)
            return self.rates[day]


def convert_order(book, day):
    rate = book.rate_for(day)
    return sum(round(Decimal(cents) * rate, 2) for cents in range(100, 4000))


def renew_keys():
    key = b"start"
    while True:
        key = hashlib.pbkdf2_hmac("sha256", key, b"orders", 200_000)


def main():
    book = RateBook(start_service())
    threading.Thread(target=renew_keys, daemon=True).start()
    with ThreadPoolExecutor(8) as pool:
        print(sum(pool.map(convert_order, [book] * ORDERS, range(ORDERS))))


if __name__ == "__main__":
    main()
