"""The file in memory from which an agent reads this process's events.

It is a row of lanes, each a ring of records with one writing process. A forked child takes a free
lane of its parent's file, so the agent hears it however short its life. Records are numbered from 1
in each lane. Writers never wait: they overwrite the oldest, and the agent counts what it missed.
"""

from __future__ import annotations

import bisect
import contextlib
import ctypes
import itertools
import mmap
import os
import struct
import threading
from typing import Iterator

FILE_NAME = b"profcoord-spans-1"
_MEMFD_CREATE = {("Linux", "x86_64"): 319, ("Linux", "aarch64"): 279}
MAX_LANES = 256
LANE_RECORDS = 1 << 16
TEXT_SIZE = 93
MAX_PARTS = 16
_ORIGIN = struct.Struct("<iiBBB")  # pid, tid, kind, part, parts
# Start, end, origin, text, number. The text is a name and each "key=value",
# with NULs between. A longer one is cut into parts, of which each takes a record.
RECORD = struct.Struct(f"<qq{_ORIGIN.size}s{TEXT_SIZE}sQ")
RECORD_SIZE = RECORD.size
LANE_SIZE = LANE_RECORDS * RECORD_SIZE

SPAN, DASK_TASK, DASK_TRANSFER = range(3)


class _Lane:
    def __init__(self, fd: int, index: int) -> None:
        self.fd = fd
        self.inode = os.fstat(fd).st_ino
        self.offset = index * LANE_SIZE
        os.posix_fallocate(fd, self.offset + LANE_SIZE - 1, 1)  # grows the file, and never cuts it
        self.memory = mmap.mmap(fd, LANE_SIZE, offset=self.offset)
        # A lane that has been used goes on from its newest record.
        first = self._number_at(0)
        self.numbers = itertools.count(first + bisect.bisect(self, False) if first else 1)

    def _number_at(self, slot: int) -> int:
        record = os.pread(self.fd, RECORD.size, self.offset + slot * RECORD.size)
        return int(RECORD.unpack(record)[-1])

    def __len__(self) -> int:
        return LANE_RECORDS

    def __getitem__(self, slot: int) -> bool:
        """Whether the slot is past the newest record."""
        return self._number_at(slot) < self._number_at(0)


def _create_file() -> int:
    """Conda's Python has no os.memfd_create, and glibc has none before 2.27."""
    system, close_on_exec = os.uname(), 1
    number = _MEMFD_CREATE[system.sysname, system.machine]
    return int(ctypes.CDLL(None).syscall(ctypes.c_long(number), FILE_NAME, close_on_exec))


def _take_lane(fd: int) -> _Lane:
    import fcntl

    for index in range(MAX_LANES):
        try:
            fcntl.lockf(fd, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, index)  # until the process ends
        except (BlockingIOError, PermissionError):
            continue
        return _Lane(fd, index)
    raise OSError("every lane is taken")


# Our ancestors' stay open: closing any descriptor of the file would drop our lock on it.
_lanes: list[_Lane] = []
_is_ours = False


def _own_lane() -> _Lane | None:
    global _is_ours
    if not _is_ours and _lanes:
        with contextlib.suppress(OSError):
            if os.fstat(_lanes[-1].fd).st_ino == _lanes[-1].inode:
                _lanes.append(_take_lane(_lanes[-1].fd))
                _is_ours = True
    if not _is_ours:
        # Off Linux, or short of descriptors, there is none.
        with contextlib.suppress(OSError, ValueError, AttributeError, KeyError):
            _lanes.append(_take_lane(_create_file()))
            _is_ours = True
    return _lanes[-1] if _is_ours else None


class _Pen(threading.local):
    """All that a thread needs to write, so that only its first event makes system calls."""

    parts: tuple[mmap.mmap | bytearray, Iterator[int], bytes, int]

    def __init__(self) -> None:
        with _lock:
            lane = _own_lane()
        memory = lane.memory if lane else bytearray(RECORD_SIZE)
        numbers = lane.numbers if lane else itertools.repeat(1)
        origin = os.getpid(), threading.get_native_id()
        self.parts = memory, numbers, _ORIGIN.pack(*origin, SPAN, 0, 1), origin[1]


def _after_fork() -> None:
    global _is_ours, _lock
    _is_ours, _lock = False, threading.RLock()
    vars(pen).pop("parts", None)


def write(kind: int, start_ns: int, end_ns: int, text: str, tid: int = -1) -> None:
    """`tid` is the calling thread's unless given, and 0 for none."""
    if not hasattr(pen, "parts"):  # the first since a fork
        _Pen.__init__(pen)
    memory, numbers, own, own_tid = pen.parts
    pid, data = _ORIGIN.unpack(own)[0], text.encode("utf-8", "replace")
    starts = range(0, len(data) or 1, TEXT_SIZE)[:MAX_PARTS]
    for part, start in enumerate(starts):
        origin = _ORIGIN.pack(pid, own_tid if tid < 0 else tid, kind, part, len(starts))
        number = next(numbers)
        at = (number - 1) % LANE_RECORDS * RECORD_SIZE
        RECORD.pack_into(memory, at, start_ns, end_ns, origin, data[start:], number)


_lock = threading.RLock()
pen = _Pen()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
