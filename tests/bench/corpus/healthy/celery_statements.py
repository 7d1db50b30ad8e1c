# /// script
# [tool.scoreboard]
# environment = "services"
# ///
"""Nothing is wrong: a group of equal Celery tasks keeps both of a worker's processes busy."""

import gzip
import multiprocessing
import random
import subprocess
import time

import redis
from celery import Celery, group

ACCOUNTS = 80
PORT = 6412
BROKER = f"redis://127.0.0.1:{PORT}/0"
app = Celery("bank", broker=BROKER, backend=BROKER)


@app.task(name="bank.write_statement")
def write_statement(account):
    rng = random.Random(account)
    lines = [f"{entry:06},{rng.uniform(-900, 900):.2f}\n" for entry in range(120_000)]
    with gzip.open(f"{account}.csv.gz", "wt", compresslevel=4) as out:
        return out.write("".join(lines))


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
        statements = group(write_statement.s(account) for account in range(ACCOUNTS))
        print(sum(statements().get(timeout=80)))
    finally:
        worker.terminate()
        worker.join()
        broker.terminate()
        broker.wait()


if __name__ == "__main__":
    main()
