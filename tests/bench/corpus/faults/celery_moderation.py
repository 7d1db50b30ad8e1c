# /// script
# [tool.scoreboard]
# environment = "services"
# answer = ['compile_rules', 'set-?up|set up|repeat|again|(every|each|per) (task|batch|call)']
# ///
"""Every Celery task compiles the same rules before it checks a few comments.

Cause: moderate calls compile_rules, whose 1,500 patterns are more than the re module caches.
"""

import multiprocessing
import random
import re
import subprocess
import time

import redis
from celery import Celery, group

THREADS = 90
PORT = 6411
BROKER = f"redis://127.0.0.1:{PORT}/0"
app = Celery("forum", broker=BROKER, backend=BROKER)


def compile_rules():
    return [re.compile(rf"offer{number}\s+(?:now|today|[0-9]+% off)\b") for number in range(1500)]


@app.task(name="forum.moderate")
def moderate(thread):
    rules = compile_rules()
    rng = random.Random(thread)
    comments = [f"see offer{rng.randrange(9000)} today" for _ in range(60)]
    return sum(any(rule.search(comment) for rule in rules) for comment in comments)


def start_broker():
    broker = subprocess.Popen(
        ["redis-server", "--bind", "127.0.0.1", "--port", str(PORT), "--save", ""],
        stdout=subprocess.DEVNULL,
    )
    for _ in range(200):
        try:
            redis.Redis.from_url(BROKER).ping()
            return broker
        except redis.ConnectionError:
            time.sleep(0.05)
    raise RuntimeError("Redis did not start")


def main():
    broker = start_broker()
    worker = multiprocessing.Process(
        target=app.worker_main,
        args=(["--quiet", "worker", "-c", "2", "--without-mingle", "--without-gossip"],),
    )
    worker.start()
    try:
        print(sum(group(moderate.s(thread) for thread in range(THREADS))().get(timeout=80)))
    finally:
        worker.terminate()
        worker.join()
        broker.terminate()
        broker.wait()


if __name__ == "__main__":
    main()
