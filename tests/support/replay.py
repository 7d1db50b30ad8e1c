"""Samples of a program's captured memory. tests/replay has the tool."""

import subprocess
from collections import Counter, namedtuple

from support.runs import parse_frame
from support.tools import BIN, TARGETS

Sample = namedtuple("Sample", "is_torn execution task frames count")


def replay(python, script, *arguments, speeds, samples=6000, native=False, **options):
    """The samples of every moment as it stands still, and then those at each speed."""
    tool = [BIN.parent / "tests/replay", "native" if native else "python", samples]
    command = [*tool, ",".join(map(str, speeds)), python, "-B", TARGETS / script, *arguments]
    output = subprocess.check_output(list(map(str, command)), text=True, **options)
    found = {str(speed): [] for speed in [0, *speeds]}
    for line, count in Counter(output.splitlines()).items():
        speed, state, task, stack = line.split("\t")
        execution, _, name = task.partition(" ")
        frames = [parse_frame(frame) for frame in stack.split(";")[:-1]]
        found[speed].append(Sample(state == "torn", execution, name, frames, count))
    return list(found.values())


def share_of(samples, condition):
    return sum(s.count for s in samples if condition(s)) / sum(s.count for s in samples)
