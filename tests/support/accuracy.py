"""Measures the sampler against the oracle, on one shape of tests/targets/shapes.py."""

import atexit
import functools
import json
import linecache
import re
import shutil
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass

from support.runs import record
from support.tools import TARGETS, compile_c, pinned

GENERATOR_SHAPES = ["generators", "consumers", "pipelines"]
SHAPES = [
    "families",
    "sizes",
    "recursion",
    "callbacks",
    "exceptions",
    *GENERATOR_SHAPES,
    "coroutines",
]

TORN = "[torn read]"


@dataclass
class Accuracy:
    samples: int
    impossible: float  # a call that the program cannot make, or colours mixed
    wrong_line: float  # a possible call, from a line that does not make it
    rootless: float  # of the impossible, those that start at some function, with no mark
    torn: float
    worst_self: tuple  # the error, and the function that has it
    worst_total: tuple
    examples: list


def short_name(frame):
    return frame.name.rsplit(".", 1)[-1]


def body_of(frame):
    lines = linecache.getlines(frame.file)
    start = next(i for i, line in enumerate(lines) if f"def {short_name(frame)}(" in line)
    end = next((i for i in range(start + 1, len(lines)) if re.match(r"\S", lines[i])), None)
    return "".join(lines[start + 1 : end])


def calls(caller, callee, text):
    name = short_name(callee)
    if caller.name == "run":
        is_entry = re.fullmatch(r"(red|blue)(1|_({}))".format("|".join(SHAPES)), name)
        return bool(is_entry) and f"{is_entry[1]}(n)" in text
    return bool(re.search(rf"\b{name}\b", text))


def judge(frames):
    """What is wrong with a stack, or None."""
    names = [f.name for f in frames]
    roots = names[: names.index(TORN)][:3] if TORN in names else names[:3]
    if roots != ["<module>", "main", "run"][: len(roots) if TORN in names else 3]:
        return "impossible"
    if sum(name.endswith("_recursion") for name in names) > 7:
        return "impossible"
    if len({m[0] for f in frames if (m := re.match("red|blue", f.name.lower()))}) > 1:
        return "impossible"
    pairs = [
        (a, b) for a, b in zip(frames, frames[1:]) if a.file and b.file and a.name != "<module>"
    ]
    if not all(calls(a, b, body_of(a)) for a, b in pairs):
        return "impossible"
    if not all(calls(a, b, linecache.getline(a.file, a.line)) for a, b in pairs if a.line):
        return "wrong_line"
    return None


def worst_error(counts, samples, truth):
    return max(
        ((counts[n] / samples - share, n) for n, share in truth.items()), key=lambda e: abs(e[0])
    )


@functools.cache
def oracle_for(python):
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    return compile_c(python, "oracle.c", f"{folder}/oracle.so", "-shared", "-fPIC")


def measure(python, shape, folder, seconds, microseconds, rate=4000):
    command = [python, TARGETS / "shapes.py", shape, str(microseconds), oracle_for(python)]
    with subprocess.Popen([*pinned(0), *command], stdout=subprocess.PIPE) as target:
        try:
            target.stdout.readline()
            options = ["--rate", rate, "--duration", seconds, "--pid", target.pid]
            run = record(folder / "run", *options, prefix=pinned(1))
            target.terminate()
            truth = json.load(target.stdout)
        finally:
            target.kill()

    own, total, faults, examples = Counter(), Counter(), Counter(), []
    stacks = run.stacks()
    for frames, count in stacks:
        frames = [f for f in frames if f.name != "[garbage collection]"]
        own[short_name(frames[-1])] += count
        total.update(dict.fromkeys(map(short_name, frames), count))
        if fault := judge(frames):
            faults[fault] += count
            examples.append((count, fault, " ".join(f"{f.name}:{f.line}" for f in frames)))
    samples = sum(count for _, count in stacks)
    (node,) = run.summary["nodes"]
    return Accuracy(
        samples,
        faults["impossible"] / samples,
        faults["wrong_line"] / samples,
        sum(count for frames, count in stacks if frames[0].name not in ("<module>", TORN))
        / samples,
        node["torn_reads"] / node["stack_reads"],
        worst_error(own, samples, truth["self"]),
        worst_error(total, samples, truth["total"]),
        sorted(examples, key=lambda e: (e[1], -e[0]))[:4],
    )
