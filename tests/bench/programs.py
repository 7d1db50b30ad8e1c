"""How true the stacks are on programs that we did not write.

usage: tests/bench/run.sh programs [VERSION | PROGRAM | 3s | --apart | --examples]...

Shares are compared with a stopped read in the same seconds (tests/targets/oracle.c). A stack is
impossible if it has a caller and callee that a full trace of the program never has.
With --apart the agent is kept off the target's core, so that it has only ordinary reads.
"""

import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

from support.accuracy import HEAP_VERSIONS, TORN
from support.processes import Lab
from support.tools import CACHE, VERSIONS, compile_c, find_python, pinned

RATE = 1000
UNTRACED = ("programs.py:main", "programs.py:repeat")
ON_EVERY_PYTHON = ["richards", "raytrace", "nqueens", "hexiom", "comprehensions", "async_tree"]
ON_EVERY_PYTHON += ["tokenizer", "streams"]
WITH_LIBRARIES = ["aiohttp", "pandas"]
LIBRARY_PYTHONS = {"3.11": sys.executable, "3.13": CACHE / "jobs/bin/python"}
LIMITS = {"impossible": 0.001, "torn": 0.02, "no line": 0.02, "self": 0.03, "total": 0.03}


def measure(lab, python, program, seconds, agent_prefix):
    oracle = compile_c(python, "oracle.c", lab.folder / "oracle.so", "-shared", "-fPIC")
    (folder,) = CACHE.glob("pyperformance/lib/*/site-packages/pyperformance")
    target = lab.target(python, "programs.py", program, oracle, folder, prefix=pinned(0))
    run = lab.watch(target, seconds, "--rate", RATE, prefix=agent_prefix)
    target.terminate()
    return run.stacks(), json.load(target.stdout)


def name_of(frame):
    return f"{frame.file}:{frame.name}" if frame.file else frame.name


def describe(name):
    return name.rsplit("/", 1)[-1]


def assess(stacks, truth):
    """The figures, and examples of what is behind each."""
    pairs = set(map(tuple, truth["pairs"]))
    samples = sum(count for _, count in stacks)
    found = {name: Counter() for name in LIMITS}
    for frames, count in stacks:
        frames = [frame for frame in frames if frame.file or frame.name == TORN]
        names, share = list(map(name_of, frames)), count / samples
        is_rooted = names[:1] == [TORN] or frames[0].name == "<module>"
        calls = [call for call in zip(names, names[1:]) if not call[1].endswith(UNTRACED)]
        strays = [call for call in calls if TORN not in call and call not in pairs]
        if strays := strays if is_rooted else [names[:1]]:
            found["impossible"][" > ".join(map(describe, strays[0]))] += share
        if TORN in names:
            around = names[max(names.index(TORN) - 1, 0) :][:3]
            found["torn"][" > ".join(map(describe, around))] += share
        elif lineless := [frame for frame in frames if not frame.line]:
            found["no line"][describe(name_of(lineless[0]))] += share
        found["self"][names[-1]] += share
        found["total"].update(dict.fromkeys(names, share))
    figures = {name: sum(found[name].values()) for name in ["impossible", "torn", "no line"]}
    for kind in "self", "total":
        # Several lambdas can have one name, and one of them can call another.
        known = {n: sum(s) for n, s in truth[kind].items() if kind == "self" or len(s) == 1}
        found[kind] = Counter({describe(n): found[kind][n] - share for n, share in known.items()})
        figures[kind] = max(map(abs, found[kind].values()))
    return figures, found


def main(words):
    seconds = next((float(w[:-1]) for w in words if w[0].isdigit() and w[-1] == "s"), 5)
    programs = [p for p in ON_EVERY_PYTHON + WITH_LIBRARIES if p in words]
    misses, prefix = 0, pinned(1) * ("--apart" in words)
    print("Each figure is in percent, with its limit in brackets.")
    for version in [v for v in VERSIONS if v in words] or filter(find_python, VERSIONS):
        for program in programs or ON_EVERY_PYTHON + WITH_LIBRARIES:
            python = (LIBRARY_PYTHONS.get if program in WITH_LIBRARIES else find_python)(version)
            if not python:
                continue
            with tempfile.TemporaryDirectory() as folder, Lab(Path(folder)) as lab:
                figures, examples = assess(*measure(lab, python, program, seconds, prefix))
            is_excused = prefix and version in HEAP_VERSIONS
            limits = {**LIMITS, "torn": 1, "no line": 1} if is_excused else LIMITS
            missed = [name for name, value in figures.items() if value >= limits[name]]
            misses += len(missed)
            cells = [
                f"{name} {100 * value:.2f} ({100 * limits[name]:.3g}){' MISSED' * (name in missed)}"
                for name, value in figures.items()
            ]
            print(f"{version:6}{program:15}", ", ".join(cells), flush=True)
            for name in missed * ("--examples" in words):
                for what, share in sorted(examples[name].items(), key=lambda e: -abs(e[1]))[:4]:
                    print(f"    {name} {100 * share:6.2f} {what}")
    return misses > 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
