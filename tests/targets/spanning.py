"""Writes spans. Prints a line, waits for one, and does one act.

usage: spanning.py ACT
"""

import asyncio
import contextlib
import ctypes
import os
import struct
import sys
import threading
import time

import profcoord


@profcoord.span("decorated", kind="function")
def function():
    with profcoord.span("inner", size=3, text='ü "=\n'):
        time.sleep(0.1)


@profcoord.span("coroutine")
async def coroutine():
    await asyncio.sleep(0.05)


@profcoord.span("generator")
def generator():
    yield time.sleep(0.02)
    yield time.sleep(0.02)


def kinds():
    async def both():
        later = asyncio.ensure_future(asyncio.sleep(0.02))
        first = asyncio.ensure_future(coroutine())
        await later
        await asyncio.gather(first, coroutine())

    function()
    list(generator())
    asyncio.run(both())
    with contextlib.suppress(KeyError), profcoord.span("failing", long="x" * 500):
        raise KeyError
    for number in range(3):
        if os.fork() == 0:
            with profcoord.span("child", number=number):
                pass
            os._exit(0)
        os.wait()


def threads():
    def write(thread):
        for number in range(5000):
            with profcoord.span(
                f"thread {thread}", number=number, pad=str(thread) * (number % 150)
            ):
                pass

    sys.setswitchinterval(1e-5)
    writers = [threading.Thread(target=write, args=[i], name=f"writer {i}") for i in range(8)]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()


def flood():
    for _ in range(100_000):
        with profcoord.span("flood"):
            pass


def without_system_calls():
    """Under a seccomp filter that ends the process at any call but write."""
    load_number, jump_if_equal, give, write, allow, kill = (
        0x20,
        0x15,
        0x06,
        {"x86_64": 1, "aarch64": 64}[os.uname().machine],
        0x7FFF << 16,
        1 << 31,
    )
    steps = [load_number, 0, 0, 0, jump_if_equal, 0, 1, write, give, 0, 0, allow, give, 0, 0, kill]
    code = ctypes.create_string_buffer(struct.pack("HBBI" * 4, *steps))
    prctl, no_new_privileges, seccomp, by_filter = ctypes.PyDLL(None).prctl, 38, 22, 2
    flood()
    assert prctl(no_new_privileges, 1, 0, 0, 0) == 0
    assert prctl(seccomp, by_filter, struct.pack("HP", 4, ctypes.addressof(code)), 0, 0) == 0
    flood()
    os.write(1, b"survived\n")
    os.getppid()


if __name__ == "__main__":
    print(os.getpid(), flush=True)
    sys.stdin.readline()
    globals()[sys.argv[1]]()
    print("done", flush=True)
    sys.stdin.readline()
