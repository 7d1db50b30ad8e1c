"""Samples of a program's captured memory. tests/replay has the tool."""

import subprocess
from collections import Counter, namedtuple

from support.accuracy import against_limits, assess, count_shares
from support.runs import parse_frame
from support.tools import BIN, TARGETS

TURNS = 8  # of the loop in each call, which then takes about 900 instructions
QUICK, SLOW = 600, 30  # a call lasts about as long as one read, or as twenty
JUMP = 1000  # a call or so passes between two chosen reads
HELD = "held"  # as when it is read from its own core
OUT_OF_ORDER = f"{QUICK}+400"  # about as many instructions as a processor has under way
# Reads go wrong at a call's start and end, and these calls are a quarter of the benchmark's.
EXTRA = {"extra": 0.01, "extra_torn": 0.04}

Sample = namedtuple("Sample", "is_torn execution task frames count")


def replay(python, script, *arguments, speeds, samples=6000, native=False, **options):
    """The samples of every moment as it stands still, and then those at each speed."""
    tool = [BIN.parent / "tests/replay", "native" if native else "python", samples]
    command = [*tool, ",".join(map(str, speeds)), python, "-B", TARGETS / script, *arguments]
    output = subprocess.check_output(list(map(str, command)), text=True, **options)
    return parse_samples(output, speeds)


def parse_samples(output, speeds):
    found = {str(speed): [] for speed in [0, *speeds]}
    for line, count in Counter(output.splitlines()).items():
        speed, state, task, stack = line.split("\t")
        execution, _, name = task.partition(" ")
        frames = [parse_frame(frame) for frame in stack.split(";")[:-1]]
        found[speed].append(Sample(state == "torn", execution, name, frames, count))
    return list(found.values())


def stacks(samples):
    return [(sample.frames, sample.count) for sample in samples]


def assert_stacks_are_possible(samples, still, version, shape):
    """Of shapes.py. It asks nothing of shares."""
    torn = share_of(samples, lambda sample: sample.is_torn)
    found = assess(stacks(samples), count_shares(stacks(still)), torn)
    figures = against_limits(found, version, shape, is_quick=True, **EXTRA)[:3]
    assert [figure for figure in figures if figure[1] >= figure[2]] == [], found


def share_of(samples, condition):
    return sum(s.count for s in samples if condition(s)) / sum(s.count for s in samples)
