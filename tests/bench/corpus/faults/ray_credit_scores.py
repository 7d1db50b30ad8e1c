# /// script
# [tool.scoreboard]
# answer = ['load_scorecard', 'set-?up|set up|repeat|again|(every|each|per) (task|batch|call)']
# ///
"""A model is loaded again for every batch of a Ray Data job.

Cause: score_applicants is a plain function that calls load_scorecard each time, where a class
would load it once in each actor.
"""

import json
import os

import numpy as np
import ray

BATCHES = 48


def save_scorecard(path):
    with open(path, "w") as out:
        json.dump(np.random.default_rng(0).normal(size=(2400, 256)).tolist(), out)


def load_scorecard(path):
    with open(path) as source:
        return np.array(json.load(source))


def score_applicants(batch, path):
    weights = load_scorecard(path)
    return {"score": np.tanh(weights[batch["id"] % len(weights)]).sum(axis=1)}


def main():
    path = os.path.abspath("scorecard.json")
    save_scorecard(path)
    ray.init(num_cpus=2, include_dashboard=False, object_store_memory=200 * 2**20)
    applicants = ray.data.range(BATCHES * 2000, override_num_blocks=8)
    scores = applicants.map_batches(score_applicants, fn_args=(path,), batch_size=2000)
    print(sum(batch["score"].sum() for batch in scores.iter_batches(batch_size=None)))
    ray.shutdown()


if __name__ == "__main__":
    main()
