"""The stacks that the threads of tests/targets/zoo.py must show."""

import re

from support.runs import Frame
from support.tools import TARGETS, line_of

ZOO = str(TARGETS / "zoo.py")


def has_qualified_names(version):
    return int(version[2:].rstrip("t")) >= 11


def at(mark, name=None):
    return Frame(name or mark, ZOO, line_of("zoo.py", mark))


def assert_stacks_are_exact(run, version):
    # The stack that each thread ends in is the one that it has for longest.
    stacks = {
        f[0].name[7:]: f[1:]
        for f, _ in sorted(run.stacks("--group", "thread,task"), key=lambda s: s[1])
    }

    def ours(thread):
        return [f for f in stacks[thread] if f.file == ZOO]

    method = "Outer.Inner.method" if has_qualified_names(version) else "method"
    nested = f"{method}.<locals>.nested" if has_qualified_names(version) else "nested"
    finalizer = "Doomed.__del__" if has_qualified_names(version) else "__del__"
    park = at("park")
    assert ours("nested") == [at("method", method), at("nested", nested), park]
    assert stacks["nested"][0].name.endswith("_bootstrap")
    assert ours('ü "线程" 🐍') == [at("unicode", "größe_计算_𠀀"), park]
    assert ours("generators") == [at("consume"), at("relay"), at("numbers"), park]
    assert ours("generator leaf") == [at("generator_as_leaf"), at("sleeping_generator")]
    assert ours("through C") == [at("through_c"), at("sorting_generator"), at("compare"), park]
    assert ours("after exception") == [at("after_exception")]
    assert ours("finalizer") == [at("finalizing"), at("finalizer", finalizer), park]
    assert stacks["far"][-2] == Frame("far", "bad\ufffdname:.py", 1302)
    assert "before" not in stacks and ours("after")[-1] == park
    (unnamed,) = (frames for name, frames in stacks.items() if re.fullmatch(r"thread \d+", name))
    assert [f.name for f in unnamed] == ["from_a_c_thread", "park"]

    assert ours("named task")[-3:] == [at("handle"), at("fetch"), park]
    assert stacks["named task"][0].name == "task:fetch-☃"
    assert re.fullmatch(r"task:Task-\d+", stacks["unnamed task"][0].name)

    deep = stacks["deep"]
    assert len(deep) == 1025 and deep[512].name == "[frames cut]"
    assert deep[0].name.endswith("_bootstrap") and deep[-2:] == [at("descend"), park]
    assert run.summary["nodes"][0]["torn_reads"] == 0
