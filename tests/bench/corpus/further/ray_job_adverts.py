# /// script
# [tool.scoreboard]
# answer = [
#   'load_vectors',
#   '(every|each|per) (batch|task|call)|\bagain\b|repeated|set-?up|\bonce\b',
# ]
# ///
"""Word vectors are read from a text file again for every Ray task.

Cause: embed_adverts calls load_vectors each time, which takes far longer than embedding the batch.
"""

import os

import numpy as np
import ray

WORDS = 20_000


def export_vectors(path, rng):
    with open(path, "w") as out:
        for number, vector in enumerate(rng.normal(size=(WORDS, 50)).round(4).tolist()):
            out.write(f"w{number} {' '.join(map(str, vector))}\n")


def load_vectors(path):
    vectors = {}
    with open(path) as lines:
        for line in lines:
            word, *values = line.split()
            vectors[word] = np.array([float(value) for value in values], dtype="float32")
    return vectors


@ray.remote
def embed_adverts(adverts, path):
    vectors = load_vectors(path)
    return np.stack([np.mean([vectors[word] for word in text.split()], axis=0) for text in adverts])


def main():
    rng = np.random.default_rng(7)
    path = os.path.abspath("vectors.txt")
    export_vectors(path, rng)
    adverts = [
        " ".join(f"w{n}" for n in words) for words in rng.integers(0, WORDS, (16_000, 30)).tolist()
    ]
    ray.init(num_cpus=2, include_dashboard=False, object_store_memory=150_000_000)
    batches = [adverts[start : start + 200] for start in range(0, len(adverts), 200)]
    embedded = np.concatenate(ray.get([embed_adverts.remote(batch, path) for batch in batches]))
    print("closest to the first advert:", np.argsort(embedded @ embedded[0])[-5:])
    ray.shutdown()


if __name__ == "__main__":
    main()
