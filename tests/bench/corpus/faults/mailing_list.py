# /// script
# [tool.scoreboard]
# answer = ['add_subscribers', 'quadratic|slower|slows|grows|growing']
# has-fix = true
# ///
"""Each batch of sign-ups takes longer than the one before.

Cause: add_subscribers looks for every address in a list of all earlier ones. The key stretching in
unsubscribe_token is a decoy, with the same cost for every batch.
"""

import hashlib
import os
import random

FIXED = os.environ.get("FIXED") == "1"
BATCHES = 90


def read_signups(batch):
    rng = random.Random(batch)
    return [f"reader{rng.randrange(10**6):06}@example.org" for _ in range(350)]


def add_subscribers(known, addresses):
    for address in addresses:
        if address not in known:
            if FIXED:
                known.add(address)
            else:
                known.append(address)


def unsubscribe_token(batch):
    return hashlib.pbkdf2_hmac("sha256", b"%d" % batch, b"newsletter", 50_000)


def main():
    known, tokens = set() if FIXED else [], []
    for batch in range(BATCHES):
        add_subscribers(known, read_signups(batch))
        tokens.append(unsubscribe_token(batch))
    print(len(known), len(tokens))


if __name__ == "__main__":
    main()
