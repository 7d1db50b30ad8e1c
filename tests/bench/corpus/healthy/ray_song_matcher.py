# /// script
# [tool.scoreboard]
# ///
"""Nothing is wrong: two Ray actors each build an index once and answer equal batches of queries."""

import numpy as np
import ray
from ray.util import ActorPool

BATCHES = 64


@ray.remote(num_cpus=1)
class Matcher:
    def __init__(self):
        self.songs = np.random.default_rng(0).random((128, 20_000), dtype=np.float32)
        self.songs /= np.linalg.norm(self.songs, axis=0)

    def match(self, batch):
        clips = np.random.default_rng(batch).random((16, 200, 128), dtype=np.float32)
        return np.concatenate([(block @ self.songs).argmax(axis=1) for block in clips])


def main():
    ray.init(num_cpus=2, include_dashboard=False, object_store_memory=100 * 2**20)
    pool = ActorPool([Matcher.remote() for _ in range(2)])
    matches = pool.map_unordered(lambda actor, batch: actor.match.remote(batch), range(BATCHES))
    print(len(np.unique(np.concatenate(list(matches)))))
    ray.shutdown()


if __name__ == "__main__":
    main()
