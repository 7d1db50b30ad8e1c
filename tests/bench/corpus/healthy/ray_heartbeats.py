# /// script
# [tool.scoreboard]
# ///
"""Nothing is wrong: Ray Data streams even blocks through functions that work on whole batches."""

import numpy as np
import ray

TRACES = 320_000


def load_traces(batch):
    rng = np.random.default_rng(batch["id"][0])
    return {"trace": rng.standard_normal((len(batch["id"]), 1024), dtype=np.float32)}


def extract_features(batch):
    power = np.abs(np.fft.rfft(batch["trace"])) ** 2
    return {"peak": power.argmax(axis=1), "floor": np.median(power, axis=1)}


def process_batch(batch):
    return extract_features(load_traces(batch))


def main():
    ray.init(num_cpus=2, include_dashboard=False, object_store_memory=200 * 2**20)
    traces = ray.data.range(TRACES, override_num_blocks=16)
    features = traces.map_batches(process_batch, batch_size=2000)
    print(sum(batch["floor"].sum() for batch in features.iter_batches(batch_size=None)))
    ray.shutdown()


if __name__ == "__main__":
    main()
