# /// script
# [tool.scoreboard]
# answer = ['closest_posts', 'skew|straggl|uneven|imbalanc|unbalanc|longer than']
# ///
"""One Ray task runs far longer than all the others together.

Cause: closest_posts compares the posts of one author with each other, and "anonymous" has ten
times as many as any real author, so one worker runs on while the other is idle.
"""

import zlib

import numpy as np
import ray

POSTS = {**{f"author{number}": 5_000 for number in range(11)}, "anonymous": 50_000}


@ray.remote
def closest_posts(author, posts):
    rng = np.random.default_rng(zlib.crc32(author.encode()))
    topics = rng.standard_normal((posts, 96), dtype=np.float32)
    topics /= np.linalg.norm(topics, axis=1, keepdims=True)
    closest = []
    for at in range(0, posts, 100):
        likeness = topics[at : at + 100] @ topics.T
        np.fill_diagonal(likeness[:, at:], -1)
        closest.append(likeness.max(axis=1))
    return float(np.mean(closest))


def main():
    ray.init(num_cpus=2, include_dashboard=False, object_store_memory=100 * 2**20)
    print(max(ray.get([closest_posts.remote(*entry) for entry in POSTS.items()])))
    ray.shutdown()


if __name__ == "__main__":
    main()
