"""One thread whose stack is never the same twice, or that never stops making new code.

usage: restless.py stacks|code
"""

import os
import random
import sys

from families import turns_per_microsecond


def north(depth):
    return wander(depth)


def south(depth):
    return wander(depth)


def wander(depth):
    if depth:
        return random.choice((north, south))(depth - 1)
    return sum(range(200))


def invent(number, turns):
    """Runs a function that nobody has seen before."""
    source = "\n" * (number % 7) + f"def made_{number}(n):\n    while n:\n        n -= 1\n"
    names = {}
    exec(compile(source, f"/made/{number}.py", "exec"), names)
    names.pop(f"made_{number}")(turns)


def main(kind):
    turns_per_millisecond = round(1000 * turns_per_microsecond()) if kind == "code" else 0
    print(os.getpid(), flush=True)
    for number in range(10**12):
        if kind == "stacks":
            wander(random.randrange(4, 16))
        else:
            invent(number, turns_per_millisecond)


if __name__ == "__main__":
    main(sys.argv[1])
