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


def build_vocabulary() -> dict[str, str]:
    words = (f"word{number}" for number in range(4000))
    return {word: hashlib.pbkdf2_hmac("sha1", word.encode(), b"demo", 250).hex() for word in words}


def distinct_words(text: str) -> int:
    vocabulary = build_vocabulary()  # The fault: it is the same for every document.
    return len({vocabulary[word] for word in text.split()})


def main(scheduler_file: str, step: str) -> None:
    with Client(scheduler_file=scheduler_file, timeout=60) as client:
        client.wait_for_workers(3, timeout=60)
        if step == "run":
            documents = dask.bag.range(48, npartitions=48).map(download)
            print(f"{documents.map(distinct_words).mean().compute():.0f} distinct words a document")


if __name__ == "__main__":
    # Dask would send the functions of __main__ by value, and they would lose their file's name.
    import demo_job

    demo_job.main(*sys.argv[1:])
