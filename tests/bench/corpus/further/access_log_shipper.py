# /// script
# [tool.scoreboard]
# answer = ['pack_segments', 'stage|bottleneck|limits']
# ///
"""The last stage of a pipeline of processes limits the two before it.

Cause: one process, pack_segments, compresses everything with LZMA, and the reader and the cleaner
spend most of their time waiting for room in their queues.
"""

import lzma
import multiprocessing
import random
import re

ADDRESS = re.compile(r"^(\d+\.\d+)\.\d+\.\d+", re.MULTILINE)


def read_segments(outbox):
    rng = random.Random(9)
    for segment in range(130):
        lines = [
            f"10.{segment}.{n % 250}.7 GET /item/{rng.getrandbits(16)} {rng.getrandbits(96):x} 200"
            for n in range(4000)
        ]
        outbox.put("\n".join(lines))
    outbox.put(None)


def mask_addresses(inbox, outbox):
    for text in iter(inbox.get, None):
        outbox.put(ADDRESS.sub(r"\1.0.0", text).encode())
    outbox.put(None)


def pack_segments(inbox):
    with open("access.log.xz", "wb") as archive:
        for data in iter(inbox.get, None):
            archive.write(lzma.compress(data))
        print(archive.tell(), "bytes shipped")


def main():
    raw, masked = multiprocessing.Queue(4), multiprocessing.Queue(4)
    workers = [
        multiprocessing.Process(target=read_segments, args=(raw,)),
        multiprocessing.Process(target=mask_addresses, args=(raw, masked)),
        multiprocessing.Process(target=pack_segments, args=(masked,)),
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


if __name__ == "__main__":
    main()
