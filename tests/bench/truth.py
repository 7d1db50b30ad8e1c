"""How true the stacks are, for each interpreter and shape, with calls of 1us unless given.

usage: tests/bench/run.sh truth [VERSION | SHAPE | 20us | --examples]...
"""

import sys
import tempfile
from pathlib import Path

from support.accuracy import SHAPES, measure
from support.tools import VERSIONS, find_python

SECONDS = 12
RATE = 1000  # any faster, and a slow read makes ticks late, so that its sample counts for several


def main(words):
    microseconds = next((float(w[:-2]) for w in words if w.endswith("us")), 1)
    print(f"python shape       impossible wrong line   torn  {'worst self share':27}worst total")
    for version in [v for v in VERSIONS if v in words] or filter(find_python, VERSIONS):
        for shape in [s for s in SHAPES if s in words] or SHAPES:
            with tempfile.TemporaryDirectory() as folder:
                found = measure(
                    find_python(version), shape, Path(folder), SECONDS, microseconds, RATE
                )
            errors = [
                f"{100 * e:+5.1f} {name:20}" for e, name in (found.worst_self, found.worst_total)
            ]
            rates = f"{found.impossible:10.3%} {found.wrong_line:10.3%} {found.torn:6.2%}"
            print(f"{version:6} {shape:11} {rates} ", *errors, flush=True)
            for example in found.examples * ("--examples" in words):
                print("   ", *example)


if __name__ == "__main__":
    main(sys.argv[1:])
