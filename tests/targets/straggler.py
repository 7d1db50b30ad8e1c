"""A Dask job of which one task is slow."""

import time

import dask
import distributed


def load(part):
    time.sleep(0.1)  # at load
    return bytearray(b"x") * (20 << 20)


def crunch(data, part):
    end = time.monotonic() + (1.5 if part == 5 else 0.08)
    while time.monotonic() < end:  # at crunch
        pass
    return len(data)


if __name__ == "__main__":
    import straggler

    with distributed.Client(n_workers=2, threads_per_worker=1, dashboard_address=None):
        load, crunch = dask.delayed(straggler.load), dask.delayed(straggler.crunch)
        dask.compute([crunch(load(n), n, dask_key_name=f"crunch-{n}") for n in range(8)])
