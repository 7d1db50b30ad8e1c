# /// script
# requires-python = "==3.11.*"
# dependencies = [
#     "nltk==3.7", "click==8.5.1", "cloudpickle==3.1.3", "joblib==1.6.0", "regex==2026.12.31",
#     "tqdm==4.70.2",
# ]
# [tool.scoreboard]
# answer = ['_match_potential_end_contexts']
# fixed = [
#     "nltk==3.8", "click==8.5.1", "cloudpickle==3.1.3", "joblib==1.6.0", "regex==2026.12.31",
#     "tqdm==4.70.2",
# ]
# ///
"""Splitting a long text into sentences is quadratic.

Report: https://github.com/nltk/nltk/issues/3013
Fix: https://github.com/nltk/nltk/pull/3014
Cause: To find the word before each full stop, the tokenizer copies and splits all the text up to
it. The fix looks back only as far as the previous one.
"""

import random

from nltk.tokenize.punkt import PunktSentenceTokenizer

WORDS = ["the", "committee", "budget", "agreed", "report", "members", "asked", "about", "next"]


def load_transcript(sentences):
    rng = random.Random(0)
    return " ".join(" ".join(rng.choices(WORDS, k=12)).capitalize() + "." for _ in range(sentences))


def main():
    sentences = PunktSentenceTokenizer().tokenize(load_transcript(43_000))
    print(len(sentences), max(map(len, sentences)))


main()
