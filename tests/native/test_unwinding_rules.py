"""The rules that the agent finds in real libraries, against those that binutils finds."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.tools import BIN

REGISTERS = [
    "rax",
    "rdx",
    "rcx",
    "rbx",
    "rsi",
    "rdi",
    "rbp",
    "rsp",
    *(f"r{n}" for n in range(8, 16)),
]
COLUMNS = ["CFA", "rbx", "rbp", "r12", "r13", "r14", "r15", "ra"]
LARGE = ["libcrypto", "openblas", "_multiarray_umath"]
MOST_ROWS = 20_000


def notation(cell):
    if match := re.fullmatch(r"(r\w+)([+-]\d+)?", cell):
        number = REGISTERS.index(match[1]) if match[2] else match[1][1:]
        return f"r{number}{match[2] or '+0'}"
    return {"s": "u", "vexp": "exp"}.get(cell, cell)


def rules_by_binutils(path):
    """By the first and the last address of each row."""
    command = ["readelf", "--debug-dump=frames-interp,no-follow-links", path]
    rules = {}
    for record in subprocess.check_output(command, text=True).split("\n\n"):
        title, *table = re.sub(r" \(\w+\)", "", record).strip().split("\n")
        if not (table and (span := re.search(r"FDE .*\.\.(\w+)", title))):
            continue
        header, *rows = map(str.split, table)
        starts = [int(row[0], 16) for row in rows]
        for row, start, end in zip(rows, starts, [*starts[1:], int(span[1], 16)]):
            cells = dict(zip(header, row))
            if start < end <= int(span[1], 16):
                rules[start] = rules[end - 1] = [cells.get(name, "u") for name in COLUMNS]
    return rules


@pytest.mark.parametrize(
    "name", ["libc.so", *(pytest.param(name, marks=pytest.mark.full) for name in LARGE)]
)
def test_rules_are_those_that_readelf_finds(lab, name):
    job = lab.start(sys.executable, "-uc", "import numpy, ssl, time; print(); time.sleep(600)")
    assert job.stdout.readline()
    maps = Path(f"/proc/{job.pid}/maps").read_text()
    mapped, path = re.search(rf"^(\w+)-\w+ r-xp .* (/\S*{name}\S*)$", maps, re.M).groups()
    rules = rules_by_binutils(path)
    addresses = list(rules)[:: len(rules) // MOST_ROWS | 1]
    found = subprocess.check_output(
        [BIN.parent / "tests" / "print_rules", str(job.pid), mapped],
        input="".join(f"{address:x}\n" for address in addresses),
        text=True,
    )
    assert len(addresses) > 5000
    for address, line in zip(addresses, found.splitlines(), strict=True):
        assert line.split() == list(map(notation, rules[address])), hex(address)
