"""Stacks that are hard to read while they change, with calls as short as you like.

usage: shapes.py SHAPE (CALL_MICROSECONDS ORACLE.so | LOOP_TURNS)

Prints an empty line, runs the shape under the oracle until SIGTERM, and prints its JSON findings.
Without an oracle, it runs for tests/replay.
Red and blue functions never share a stack, and a line that calls a function names it.
"""

import ctypes
import itertools
import json
import os
import signal
import sys
import types

import families
import stepped
from families import spin

PIPELINE_ITEMS = 30


# Frames of unlike sizes, under a function that both colours use.
def shared(callee, n):
    callee(n)  # red_wide blue_narrow


def red_wide(n):
    a = b = c = d = e = f = g = h = i = j = k = m = n
    spin(n)
    return a, b, c, d, e, f, g, h, i, j, k, m


def red_sizes(n):
    shared(red_wide, n)


def blue_narrow(n):
    while n:
        n -= 1


def blue_middle(n):
    a = b = c = n
    shared(blue_narrow, n)
    return a, b, c


def blue_sizes(n):
    blue_middle(n)


def red_recursion(n, depth=6):
    if depth:
        red_recursion(n, depth - 1)
    else:
        spin(n)


def blue_recursion(n, depth=3):
    while n and not depth:
        n -= 1
    if depth:
        blue_recursion(n, depth - 1)


# Each new generator takes the address of the last, whatever its colour.
def red_steps(n):
    for _ in range(3):
        spin(n)
        yield


def red_generators(n):
    for _ in red_steps(n):
        spin(n)


def blue_steps(n):
    for _ in range(3):
        left = n
        while left:
            left -= 1
        yield


def blue_generators(n):
    for _ in blue_steps(n):
        left = n
        while left:
            left -= 1


# One loop runs the generators of both colours.
def consume(items, n):
    for _ in items:  # red_steps blue_steps
        spin(n)


def red_consumers(n):
    consume(red_steps(n), n)


def blue_consumers(n):
    consume(blue_steps(n), n)


def red_source(n):
    for _ in range(PIPELINE_ITEMS):
        left = n
        while left:
            left -= 1
        yield


def red_stage(n):
    for _ in red_source(n):
        spin(n)
        yield


def red_pipelines(n):
    for _ in red_stage(n):
        pass


def blue_source(n):
    for _ in range(PIPELINE_ITEMS):
        spin(n)
        yield


def blue_stage(n):
    yield from blue_source(n)


def blue_pipelines(n):
    for _ in blue_stage(n):
        spin(n)


@types.coroutine
def pause():
    yield


async def red_inner(n):
    spin(n)
    await pause()
    spin(n)


async def red_outer(n):
    await red_inner(n)


def red_coroutines(n):
    list(red_outer(n).__await__())


async def blue_inner(n):
    while n:
        n -= 1


async def blue_outer(n):
    await blue_inner(n)
    await pause()
    await blue_inner(n)


def blue_coroutines(n):
    list(blue_outer(n).__await__())


# Generators that C runs, and that call back into Python from C.
def red_pick(n):
    yield min([n, n], key=red_key)


def red_expressions(n):
    next(red_pick(n))


def blue_expressions(n):
    sum(blue_narrow(n) or 0 for _ in range(2))


def red_key(n):
    spin(n)
    return n


def red_callbacks(n):
    sorted((n, n), key=red_key)


class Blue:
    def __init__(self, n):
        spin(n)


def blue_callbacks(n):
    Blue(n)  # __init__


def red_raise(n):
    spin(n)
    raise ValueError


def red_pass_on(n):
    red_raise(n)


def red_exceptions(n):
    try:
        red_pass_on(n)
    except ValueError:
        while n:
            n -= 1


def blue_fail(n):
    spin(n)
    return 1 // 0


def blue_exceptions(n):
    try:
        blue_fail(n)
    except ZeroDivisionError:
        spin(n)


SHAPES = {
    "families": (families.red1, families.blue1),
    "sizes": (red_sizes, blue_sizes),
    "recursion": (red_recursion, blue_recursion),
    "generators": (red_generators, blue_generators),
    "consumers": (red_consumers, blue_consumers),
    "pipelines": (red_pipelines, blue_pipelines),
    "expressions": (red_expressions, blue_expressions),
    "coroutines": (red_coroutines, blue_coroutines),
    "callbacks": (red_callbacks, blue_callbacks),
    "exceptions": (red_exceptions, blue_exceptions),
}


def run(red, blue, n, rounds):
    for _ in rounds:
        red(n)
        red(n)
        red(n)
        blue(n)


def consult(oracle):
    functions = [*vars(families).values(), *globals().values(), Blue.__init__]
    codes = {f.__code__ for f in functions if isinstance(f, types.FunctionType)}
    codes = {code for code in codes if code.co_name not in ("main", "consult")}
    codes |= {c for c in blue_expressions.__code__.co_consts if isinstance(c, types.CodeType)}

    def report(*_):
        samples = oracle.oracle_stop()
        truth = {
            kind: {code.co_name: count(ctypes.py_object(code)) / samples for code in codes}
            for kind, count in [("self", oracle.oracle_self), ("total", oracle.oracle_total)]
        }
        print(json.dumps(truth), flush=True)
        os._exit(0)

    signal.signal(signal.SIGTERM, report)
    for code in codes:
        oracle.oracle_watch(ctypes.py_object(code))
    oracle.oracle_start()


def main(shape, length, oracle=None):
    global PIPELINE_ITEMS
    if oracle:
        turns = max(1, round(float(length) * families.turns_per_microsecond()))
        consult(ctypes.PyDLL(oracle))
        print(flush=True)
    else:
        turns, PIPELINE_ITEMS = int(length), 4  # since single steps are slow
    run(*SHAPES[shape], turns, itertools.repeat(None) if oracle else stepped.rounds())


if __name__ == "__main__":
    main(*sys.argv[1:])
