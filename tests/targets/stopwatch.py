"""worker.py, for as many seconds as each line of input says. Prints the rounds a second."""

import sys
import threading
import time

import worker


def serve():
    print("ready", flush=True)
    for line in sys.stdin:
        start = time.monotonic()
        print(worker.work(start + float(line)) / (time.monotonic() - start), flush=True)


never = threading.Event()
for _ in range(31):
    threading.Thread(target=worker.descend, args=(30, never.wait), daemon=True).start()
worker.descend(30, serve)
