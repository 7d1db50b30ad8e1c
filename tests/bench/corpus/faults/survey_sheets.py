# /// script
# [tool.scoreboard]
# answer = ['summarize_sheet|pandas', 'import|start-?up|(new|fresh) (process|interpreter)']
# has-fix = true
# ///
"""A new interpreter is started for each small file.

Cause: summarize_sheet runs a child process that spends nearly all its life importing pandas. The
resampling in margin_of_error is a decoy.
"""

import csv
import os
import random
import subprocess
import sys

FIXED = os.environ.get("FIXED") == "1"
SHEETS = 12


def write_sheet(number):
    rng = random.Random(number)
    path = f"sheet{number}.csv"
    with open(path, "w", newline="") as out:
        writer = csv.writer(out)
        writer.writerow(["team", "score"])
        writer.writerows((rng.randrange(12), rng.randrange(11)) for _ in range(20_000))
    return path


def margin_of_error():
    rng = random.Random(0)
    means = sorted(sum(rng.choices(range(11), k=1600)) / 1600 for _ in range(6000))
    return (means[5850] - means[150]) / 2


def best_team(path):
    import pandas as pd

    return int(pd.read_csv(path).groupby("team")["score"].mean().idxmax())


def summarize_sheet(path):
    if FIXED:
        return best_team(path)
    return int(subprocess.check_output([sys.executable, __file__, path]))


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(best_team(sys.argv[1]))
    else:
        print(margin_of_error())
        print([summarize_sheet(write_sheet(number)) for number in range(SHEETS)])
