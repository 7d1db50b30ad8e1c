"""Starts natives.py, and reads the stacks of its known call chains."""

import sys
from collections import Counter

from support.tools import compile_c

OUTER = ["outermost", "call_back", "relay", "<lambda>", "between", "innermost"]
BUSY = [*OUTER, "hold", "outer", "inner", "shapes::Grid<int>::fill"]
ASLEEP = [*OUTER, "release", "outer", "inner", "sleep"]
CUT = "[native frames cut]"


def build(python, folder, *flags):
    return compile_c(python, "chain.c", folder / "chain.so", "-shared", "-fPIC", *flags)


def start(lab, *act, python=sys.executable, flags=(), **options):
    build(python, lab.folder, *flags)
    return lab.target(python, "natives.py", *act, **options)


def chains(run, *options):
    """Each stack's names, as one text, with its samples."""
    counts = Counter()
    for frames, count in run.stacks(*options):
        counts[";".join(f.name.rsplit(".", 1)[-1] if f.line else f.name for f in frames)] += count
    return counts


def share(run, chain, of):
    counts = chains(run)
    total = sum(count for stack, count in counts.items() if of in stack)
    assert total > 20, counts
    return sum(count for stack, count in counts.items() if ";".join(chain) in stack) / total


def assert_nested(run):
    assert share(run, ["<module>", "nested", *BUSY], of="<module>") > 0.8, chains(run)
    assert share(run, ["run", *ASLEEP], of="_bootstrap") > 0.9, chains(run)
