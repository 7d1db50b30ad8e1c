"""How true the stacks are under real scheduling, against an oracle inside the target.

usage: tests/bench/run.sh truth [VERSION | SHAPE | 20us | --apart | --examples]...

Unless a length is given, calls last as long as usual_lengths() says.
With --apart the agent is kept off the target's core, so that it has only ordinary reads.
"""

import json
import sys
import tempfile
from pathlib import Path

from support.accuracy import HEAP_VERSIONS, SHAPES, against_limits, assess
from support.processes import Lab
from support.tools import VERSIONS, compile_c, find_python, pinned

# No Python and no shape is excused from these, unless the agent is kept apart.
TARGETS = {"impossible": 0.001, "rootless": 0.001, "torn": 0.02, "self": 0.03, "total": 0.03}
SECONDS = 8
RATE = 1000  # any faster, and a slow read makes ticks late, so that its sample counts for several


def measure(lab, python, shape, microseconds, agent_prefix):
    oracle = compile_c(python, "oracle.c", lab.folder / "oracle.so", "-shared", "-fPIC")
    target = lab.target(python, "shapes.py", shape, microseconds, oracle, prefix=pinned(0))
    run = lab.watch(target, SECONDS, "--rate", RATE, prefix=agent_prefix)
    target.terminate()
    stacks = [([f for f in s if f.name != "[garbage collection]"], n) for s, n in run.stacks()]
    (node,) = run.summary["nodes"]
    return assess(stacks, json.load(target.stdout), node["torn_reads"] / node["stack_reads"])


def usual_lengths(version, shape):
    """In microseconds."""
    if shape == "coroutines" and version not in HEAP_VERSIONS:
        return [1, 20]
    return [1, 20] if version in HEAP_VERSIONS and shape == "recursion" else [1]


def main(words):
    given = [float(word[:-2]) for word in words if word.endswith("us")]
    misses, prefix = 0, pinned(1) * ("--apart" in words)
    print("Each figure is in percent, with its limit in brackets.")
    for version in [v for v in VERSIONS if v in words] or filter(find_python, VERSIONS):
        for shape in [s for s in SHAPES if s in words] or SHAPES:
            for microseconds in given or usual_lengths(version, shape):
                with tempfile.TemporaryDirectory() as folder, Lab(Path(folder)) as lab:
                    found = measure(lab, find_python(version), shape, microseconds, prefix)
                figures = against_limits(found, version, shape, is_quick=microseconds <= 1)
                if not prefix:
                    figures = [(n, value, min(limit, TARGETS[n])) for n, value, limit in figures]
                misses += sum(value >= limit for _, value, limit in figures)
                cells = [
                    f"{name} {100 * value:.2f} ({100 * limit:.3g}){' MISSED' * (value >= limit)}"
                    for name, value, limit in figures
                ]
                cells.append("worst {1} {0:+.3f}".format(*found.worst_self))
                cells.append(f"wrong line {100 * found.wrong_line:.2f}")
                print(f"{version:6}{shape:11}{microseconds:3g}us ", ", ".join(cells), flush=True)
                for example in found.examples * ("--examples" in words):
                    print("   ", *example)
    return misses > 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
