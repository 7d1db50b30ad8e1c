"""The demo's job: counts words in generated documents, and wastes time in one place.

usage: demo_job.py SCHEDULER_FILE wait|run
"""

import hashlib
import random
import sys
import time

import dask.bag
from distributed import Client


def download(number: int) -> str:
    time.sleep(0.05)
    generator = random.Random(number)
    return " ".join(f"word{generator.randrange(4000)}" for _ in range(12_000))


def checksum(text: str) -> str:
    hashlib.pbkdf2_hmac("sha256", text.encode(), b"demo", 100_000)
    return text


def distinct_words(text: str) -> int:
    seen: list[str] = []
    for word in text.split():
        if word not in seen:  # A list where a set belongs: the profile points here.
            seen.append(word)
    return len(seen)


def main(scheduler_file: str, step: str) -> None:
    with Client(scheduler_file=scheduler_file, timeout=60) as client:
        client.wait_for_workers(3, timeout=60)
        if step == "run":
            documents = dask.bag.range(48, npartitions=48).map(download).map(checksum)
            print(f"{documents.map(distinct_words).mean().compute():.0f} distinct words a document")


if __name__ == "__main__":
    # Dask would send the functions of __main__ by value, and they would lose their file's name.
    import demo_job

    demo_job.main(*sys.argv[1:])
