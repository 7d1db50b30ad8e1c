"""The callers that the agent finds in real libraries, against the rules that binutils finds."""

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
STACK, SAVED, CAPTURE_SIZE = 0x10000, 0x100000, 63 * 1024


def register(name):
    """As print_callers.c makes them up."""
    number = REGISTERS.index(name) if name in REGISTERS else int(name[1:])
    return STACK if name == "rsp" else STACK + 256 * (number + 1)


def caller_by_binutils(cells):
    """None if its rules have an expression, which readelf does not show."""
    if any("exp" in cell or cell.startswith("v") for cell in cells):
        return None
    base, offset = re.fullmatch(r"(\w+)([+-]\d+)", cells[0]).groups()
    frame = register(base) + int(offset)
    if cells[-1] == "u" or not STACK <= frame <= STACK + CAPTURE_SIZE:
        return None if cells[-1] != "u" else []

    def value(name, cell):
        if cell.startswith("c") and frame + int(cell[1:]) >= STACK:
            return frame + int(cell[1:]) + SAVED
        return register(cell if cell.startswith("r") else name)

    has_shortcut = base in ["rsp", "rbp"] and all(
        cell[0] in "cus" and cell != "c+0" for cell in cells[1:]
    )
    return [has_shortcut, frame, *map(value, COLUMNS[1:], cells[1:])]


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
    step = len(rules) // (20_000 if name in LARGE else 6_000) | 1
    callers = {a: caller_by_binutils(rules[a]) for a in list(rules)[::step]}
    addresses = [address for address in callers if callers[address] is not None]
    found = subprocess.check_output(
        [BIN.parent / "tests" / "print_callers", str(job.pid), mapped],
        input="".join(f"{address:x}\n" for address in addresses),
        text=True,
    )
    assert len(addresses) > 4000
    for address, line in zip(addresses, found.splitlines(), strict=True):
        assert list(map(int, line.split())) == callers[address], (hex(address), rules[address])


@pytest.mark.full
def test_every_value_of_every_byte_of_a_rule():
    subprocess.run([BIN.parent / "tests" / "test_unwinding", "--full"], check=True)
