"""Judges the sampled stacks of one shape of tests/targets/shapes.py."""

import functools
import linecache
import re
from collections import Counter
from dataclasses import dataclass

GENERATOR_SHAPES = ["generators", "consumers", "pipelines", "expressions"]
SHAPES = [
    "families",
    "sizes",
    "recursion",
    "callbacks",
    "exceptions",
    *GENERATOR_SHAPES,
    "coroutines",
]
HEAP_VERSIONS = ["3.8", "3.9", "3.10"]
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


@functools.cache
def body_of(frame):
    if short_name(frame) == "<genexpr>":
        return body_of(frame._replace(name="blue_expressions"))
    lines = linecache.getlines(frame.file)
    start = next(i for i, line in enumerate(lines) if f"def {short_name(frame)}(" in line)
    end = next((i for i in range(start + 1, len(lines)) if re.match(r"\S", lines[i])), None)
    return "".join(lines[start + 1 : end])


def calls(caller, callee, text):
    name = short_name(callee)
    if name == "<genexpr>":
        return " for _ in " in text and caller.name == "blue_expressions"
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


def worst_error(shares, truth):
    errors = ((shares[name] - share, name) for name, share in truth.items() if name != TORN)
    return max(errors, key=lambda error: abs(error[0]))


def count_shares(stacks):
    """Each function's share of the samples, as the leaf and anywhere."""
    samples, own, total = sum(count for _, count in stacks), Counter(), Counter()
    for frames, count in stacks:
        own[short_name(frames[-1])] += count / samples
        total.update(dict.fromkeys(map(short_name, frames), count / samples))
    return {"self": own, "total": total}


def worst_examples(examples):
    """The commonest of each fault."""
    ranked = sorted(examples, reverse=True)
    faults = ["impossible", "wrong_line"]
    return [e for fault in faults for e in [e for e in ranked if e[1] == fault][:3]]


def assess(stacks, truth, torn):
    """`truth` is what count_shares() should give."""
    samples, faults, examples = sum(count for _, count in stacks), Counter(), []
    for frames, count in stacks:
        if fault := judge(frames):
            faults[fault] += count / samples
            examples.append((count, fault, " ".join(f"{f.name}:{f.line}" for f in frames)))
        if frames[0].name not in ("<module>", TORN):
            faults["rootless"] += count / samples
    shares = count_shares(stacks)
    return Accuracy(
        samples,
        faults["impossible"],
        faults["wrong_line"],
        faults["rootless"],
        torn,
        worst_error(shares["self"], truth["self"]),
        worst_error(shares["total"], truth["total"]),
        worst_examples(examples),
    )


def torn_limit(version, shape, is_quick):
    if version not in HEAP_VERSIONS:
        return 0.2 if has_fleeting_addresses(version, shape, is_quick) else 0.02
    # The frames of a quick recursion change places from call to call, which hides its depth.
    return 1 if shape == "recursion" and is_quick else 0.3


def has_fleeting_addresses(version, shape, is_quick):
    """Without a GIL each new generator is elsewhere, and how many get away depends on the CPU."""
    return version.endswith("t") and shape in [*GENERATOR_SHAPES, "coroutines"] and is_quick


def share_limit(version, shape, is_quick, torn):
    if shape == "families" or not is_quick:
        return 0.02
    if has_fleeting_addresses(version, shape, is_quick):
        return 0.04 + torn
    return 0.03


def against_limits(found, version, shape, is_quick, extra=0, extra_torn=0):
    """Each figure's name, value and upper limit. Quick calls last about as long as one read."""
    limit = share_limit(version, shape, is_quick, found.torn) + extra
    # A marked gap hides callers, but in a recursion only its depth.
    hidden = found.torn if version in HEAP_VERSIONS and shape != "recursion" else 0
    total = found.worst_total[0]
    return [
        ("impossible", found.impossible, 0.01 if version in HEAP_VERSIONS else 0.001),
        ("rootless", found.rootless, 0.001),
        ("torn", found.torn, max(torn_limit(version, shape, is_quick), 0.02 + extra_torn)),
        ("self", abs(found.worst_self[0]), limit),
        ("total", abs(total), limit + hidden * (total < 0)),
    ]
