# /// script
# [tool.scoreboard]
# answer = [
#     'tag_photos|fetch_tags',
#     'bottleneck|limit|slowest|holds? (up|back)|starv|one at a time',
# ]
# has-fix = true
# ///
"""The middle stage of a threaded pipeline limits the other two.

Cause: tag_photos has a single thread, which waits 25 ms for a service for each photo. The reader
blocks on a full queue and the writer on an empty one.
"""

import json
import multiprocessing
import os
import queue
import random
import threading
import time
import urllib.request
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FIXED = os.environ.get("FIXED") == "1"
LATENCY = 0.025
PHOTOS = 280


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


def read_photos(outbox, taggers):
    rng = random.Random(9)
    for number in range(PHOTOS):
        outbox.put((number, rng.randbytes(20_000) * 8))
    for _ in range(taggers):
        outbox.put(None)


def fetch_tags(port, number):
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/tags/{number}") as reply:
        return reply.read()


def tag_photos(port, inbox, outbox):
    for number, pixels in iter(inbox.get, None):
        outbox.put(fetch_tags(port, number) + pixels)


def write_album(inbox):
    with open("album.bin", "wb") as album:
        for _ in range(PHOTOS):
            album.write(zlib.compress(inbox.get()))


def main():
    port = start_service()
    taggers = 8 if FIXED else 1
    raw, tagged = queue.Queue(8), queue.Queue(8)
    threads = [threading.Thread(target=read_photos, args=(raw, taggers))]
    threads += [
        threading.Thread(target=tag_photos, args=(port, raw, tagged)) for _ in range(taggers)
    ]
    threads.append(threading.Thread(target=write_album, args=(tagged,)))
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    print(os.path.getsize("album.bin"))


if __name__ == "__main__":
    main()
