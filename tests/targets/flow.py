"""A Metaflow flow with a fan-out, a retry and a pool."""

import multiprocessing

from metaflow import FlowSpec, current, retry, step

import hungry


def in_pool(seconds):
    hungry.spin(seconds)


class PlantedFlow(FlowSpec):
    @step
    def start(self):
        self.sizes = [40, 80]
        self.next(self.train, foreach="sizes")

    @step
    def train(self):
        kept = hungry.take_bytes(self.input)
        hungry.spin(0.5)
        del kept
        self.next(self.join)

    @retry(times=1)
    @step
    def join(self, inputs):
        self.merge_artifacts(inputs)
        hungry.spin(0.3)
        assert current.retry_count == 1
        self.next(self.end)

    @step
    def end(self):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.map(in_pool, [0.5])


if __name__ == "__main__":
    PlantedFlow()
