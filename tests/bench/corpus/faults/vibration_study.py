# /// script
# [tool.scoreboard]
# answer = ['decode_capture', '\bidle|driver|nothing to do|no tasks']
# ///
"""A Dask cluster is idle while the driver prepares its input.

Cause: the driver runs decode_capture for every machine itself, and only then hands the short
spectrum tasks to the workers.
"""

import random

import numpy as np
from distributed import Client

MACHINES = 16


def decode_capture(machine):
    level, step, samples = 0.0, 1.0, []
    for code in random.Random(machine).randbytes(1_200_000):
        step = min(max(step * (1.2 if code & 4 else 0.8), 0.5), 64.0)
        level = 0.98 * level + (step if code & 8 else -step)
        samples.append(level)
    return np.array(samples[::8], dtype=np.float32)


def strongest_tone(samples):
    windows = np.lib.stride_tricks.sliding_window_view(samples, 2048)[::128]
    return int(np.abs(np.fft.rfft(windows)).mean(axis=0).argmax())


def main():
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        captures = [decode_capture(machine) for machine in range(MACHINES)]
        print(client.gather(client.map(strongest_tone, client.scatter(captures))))


if __name__ == "__main__":
    main()
