# /// script
# requires-python = "==3.10.*"
# dependencies = [
#     "scikit-learn==1.1.0", "joblib==1.1.1", "numpy==1.22.4", "scipy==1.8.1",
#     "threadpoolctl==3.1.0",
# ]
# [tool.scoreboard]
# answer = ['simultaneous_sort|node_split']
# fixed = [
#     "scikit-learn==1.1.1", "joblib==1.1.1", "numpy==1.22.4", "scipy==1.8.1",
#     "threadpoolctl==3.1.0",
# ]
# ///
"""Fitting a decision tree to features with few distinct values is quadratic.

Report: https://github.com/scikit-learn/scikit-learn/issues/23397
Fix: https://github.com/scikit-learn/scikit-learn/pull/23410
Cause: The Cython splitter (node_split) sorts each feature with simultaneous_sort, a quicksort that
splits runs of equal values badly. The fix goes back to introsort.
"""

import numpy as np
from sklearn.tree import DecisionTreeClassifier


def load_survey(people):
    rng = np.random.default_rng(0)
    replies = rng.integers(0, 3, size=(people, 24))
    renewed = replies[:, :4].sum(axis=1) + rng.normal(size=people) > 4
    return replies, renewed


def main():
    replies, renewed = load_survey(31_000)
    model = DecisionTreeClassifier(max_depth=8, random_state=0).fit(replies, renewed)
    print(model.score(replies, renewed))


main()
