# /// script
# [tool.scoreboard]
# answer = [
#     'check_digit|verify_codes',
#     'too (small|short|many)|tiny|(small|short) tasks|overhead|chunksize',
# ]
# has-fix = true
# ///
"""A process pool gets one task for each barcode.

Cause: verify_codes maps check_digit with the default chunksize of 1, so handing out a task costs
far more than the few microseconds that it runs.
"""

import os
import random
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

FIXED = os.environ.get("FIXED") == "1"
CODES = 48_000


def scan_codes():
    rng = random.Random(7)
    return [f"{rng.randrange(10**13):013}" for _ in range(CODES)]


def check_digit(code):
    return sum(int(digit) * (3 if at % 2 else 1) for at, digit in enumerate(code)) % 10 == 0


def verify_codes(codes):
    with ProcessPoolExecutor(2) as pool:
        return list(pool.map(check_digit, codes, chunksize=2000 if FIXED else 1))


def main():
    codes = scan_codes()
    makers = Counter(code[:3] for code, valid in zip(codes, verify_codes(codes)) if not valid)
    print(makers.most_common(2))


if __name__ == "__main__":
    main()
