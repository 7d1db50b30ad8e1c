# /// script
# [tool.scoreboard]
# answer = ['score_page|score_all', 'pickl|serializ']
# ///
"""A whole language model is pickled for every task of a process pool.

Cause: score_all gives the pool the bound method model.score_page, so each task carries the model's
table of counts with it.
"""

import math
import multiprocessing
import random
import string
from collections import Counter


class CharacterModel:
    def __init__(self, text):
        self.counts = dict(Counter(text[i : i + 4] for i in range(len(text) - 3)))
        self.total = len(text)

    def score_page(self, page):
        grams = (page[i : i + 4] for i in range(len(page) - 3))
        return sum(math.log((self.counts.get(g, 0) + 1) / self.total) for g in grams) / len(page)


def sample_text(rng, length):
    return "".join(rng.choices(string.ascii_lowercase + " ", k=length))


def score_all(model, pages):
    with multiprocessing.Pool(2) as pool:
        return list(pool.imap(model.score_page, pages))


def main():
    rng = random.Random(10)
    model = CharacterModel(sample_text(rng, 250_000))
    pages = [sample_text(rng, 8000) for _ in range(125)]
    scores = score_all(model, pages)
    print(f"best {max(scores):.3f}, worst {min(scores):.3f}")


if __name__ == "__main__":
    main()
