# /// script
# [tool.scoreboard]
# ///
"""Nothing is wrong: a producer and a consumer of like speed overlap through a bounded queue."""

import queue
import threading
import zlib

import numpy as np

BLOCKS = 260


def acquire_blocks(blocks):
    rng = np.random.default_rng(0)
    for _ in range(BLOCKS):
        samples = rng.normal(0, 8, (500_000, 3))
        blocks.put(np.einsum("ij,ij->i", samples, samples).astype(np.int16).tobytes())
    blocks.put(None)


def pack_blocks(blocks):
    with open("telemetry.z", "wb") as out:
        for block in iter(blocks.get, None):
            out.write(zlib.compress(block, 1))
        print(out.tell())


def main():
    blocks = queue.Queue(8)
    producer = threading.Thread(target=acquire_blocks, args=(blocks,))
    producer.start()
    pack_blocks(blocks)
    producer.join()


if __name__ == "__main__":
    main()
