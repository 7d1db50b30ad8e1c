# /// script
# [tool.scoreboard]
# answer = ['gather_features|fetch_account', 'one at a time|serial|sequential|one after']
# ///
"""A thread pool fetches one account at a time.

Cause: gather_features waits for the result of each fetch_account as soon as it has submitted it, so
the requests never overlap.
"""

import json
import multiprocessing
import random
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np


class FeatureStore(BaseHTTPRequestHandler):
    def do_GET(self):
        time.sleep(0.04)
        rng = random.Random(self.path)
        body = json.dumps([rng.gauss(0, 1) for _ in range(64)]).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


def fetch_account(port, account):
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/accounts/{account}") as response:
        return json.load(response)


def gather_features(port, accounts):
    features = []
    with ThreadPoolExecutor(max_workers=16) as pool:
        for account in accounts:
            future = pool.submit(fetch_account, port, account)
            features.append(future.result())
    return np.array(features)


def fit(features, churned):
    weights = np.zeros(features.shape[1])
    for _ in range(20_000):
        predicted = 1 / (1 + np.exp(-features @ weights))
        weights -= 0.05 * (features.T @ (predicted - churned) / len(churned) + 0.01 * weights)
    return weights


def main():
    server = ThreadingHTTPServer(("127.0.0.1", 0), FeatureStore)
    store = multiprocessing.Process(target=server.serve_forever, daemon=True)
    store.start()
    features = gather_features(server.server_port, range(160))
    store.terminate()
    store.join()
    print(fit(features, features[:, 0] + features[:, 1] > 0)[:4].round(2))


if __name__ == "__main__":
    main()
