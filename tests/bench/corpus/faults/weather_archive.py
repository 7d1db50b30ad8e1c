# /// script
# [tool.scoreboard]
# answer = ['download_stations?\b', 'one at a time|one by one|serial(ly)?\b|sequential']
# has-fix = true
# ///
"""Independent HTTP requests are made one at a time.

Cause: download_stations waits for each reply before it sends the next request. The Fourier
transforms in seasonal_peaks are a decoy.
"""

import json
import multiprocessing
import os
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

FIXED = os.environ.get("FIXED") == "1"
LATENCY = 0.03
STATIONS = 190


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


def download_station(url):
    with urllib.request.urlopen(url) as reply:
        return json.load(reply)["value"]


def download_stations(port):
    urls = [f"http://127.0.0.1:{port}/stations/{number}" for number in range(STATIONS)]
    if FIXED:
        with ThreadPoolExecutor(16) as pool:
            return list(pool.map(download_station, urls))
    return [download_station(url) for url in urls]


def seasonal_peaks(seeds):
    peaks = []
    for seed in seeds:
        series = np.random.default_rng(seed).normal(size=2**18)
        peaks.append(int(np.abs(np.fft.rfft(series)).argmax()))
    return peaks


if __name__ == "__main__":
    print(sum(seasonal_peaks(download_stations(start_service()))))
