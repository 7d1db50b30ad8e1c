# /// script
# [tool.scoreboard]
# ///
"""Nothing is wrong: 32 threads overlap their requests to a slow service."""

import json
import multiprocessing
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

LATENCY = 0.2
LINKS = 1_088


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


def check_link(url):
    with urllib.request.urlopen(url, timeout=30) as reply:
        return "value" in json.load(reply)


def main():
    port = start_service()
    urls = [f"http://127.0.0.1:{port}/pages/{page}" for page in range(LINKS)]
    with ThreadPoolExecutor(32) as pool:
        print(sum(pool.map(check_link, urls)))


if __name__ == "__main__":
    main()
