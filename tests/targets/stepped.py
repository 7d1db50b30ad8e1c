"""For a program that tests/replay captures."""

import itertools
import os
import signal


def rounds(captured=1, warm_up=300):
    """For a loop to iterate over. It has no Python frame of its own."""
    reader, writer = os.pipe()
    if not os.fork():  # The child shares the pages that the loop does not write.
        os.close(writer)
        os.read(reader, 1)
        os._exit(0)
    signals = [0] * warm_up + [signal.SIGUSR1] + [0] * (captured - 1) + [signal.SIGUSR1]
    return map(os.kill, itertools.repeat(os.getpid()), signals)
