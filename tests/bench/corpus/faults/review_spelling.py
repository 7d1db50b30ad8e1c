# /// script
# [tool.scoreboard]
# environment = "services"
# answer = ['build_lexicon', 'set-?up|set up|repeat|again|(every|each|per) (task|batch|call)']
# has-fix = true
# ///
"""Every joblib task builds the same lexicon before it does a little work.

Cause: check_reviews calls build_lexicon for each batch, where once in each worker would do.
"""

import functools
import os
import random

from joblib import Parallel, delayed

FIXED = os.environ.get("FIXED") == "1"
BATCHES = 56


def make_words(seed, count):
    rng = random.Random(seed)
    return ["".join(rng.choices("etaoinshrdlu", k=7)) for _ in range(count)]


def build_lexicon():
    lexicon = set()
    for word in make_words(0, 50_000):
        for at in range(len(word)):
            lexicon.add(word[:at] + word[at + 1 :])
    return lexicon


shared_lexicon = functools.lru_cache(maxsize=1)(build_lexicon)


def check_reviews(batch):
    lexicon = shared_lexicon() if FIXED else build_lexicon()
    words = make_words(batch + 1, 12_000)
    return sum(any(word[:at] + word[at + 1 :] in lexicon for at in range(7)) for word in words)


def main():
    tasks = (delayed(check_reviews)(batch) for batch in range(BATCHES))
    print(sum(Parallel(n_jobs=2, backend="multiprocessing")(tasks)))


if __name__ == "__main__":
    main()
