# /// script
# requires-python = "==3.11.*"
# dependencies = ["ujson==5.12.0"]
# [tool.scoreboard]
# answer = ['grows|leak', '\bstr\b']
# fixed = ["ujson==5.12.1"]
# ///
"""Writing JSON leaks the non-ASCII strings that a default function returns.

Report: https://github.com/ultrajson/ultrajson/issues/631
Cause: The C encoder overwrites its reference to the string from the default function with one to
the string's UTF-8 form, and never releases the first.
"""

import ujson


class Review:
    def __init__(self, number):
        self.number = number
        self.words = [f"très bon café n°{number + k}" for k in range(30)]

    def __str__(self):
        return ", ".join(self.words)


def main():
    written = 0
    for n in range(600_000):
        written += len(ujson.dumps({"event": "review", "body": Review(n)}, default=str))
    print(written)


main()
