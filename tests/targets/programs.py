"""Runs other people's code in a loop, and says what it truly did.

usage: programs.py PROGRAM ORACLE.so PYPERFORMANCE_FOLDER

Prints an empty line, runs under the oracle until SIGTERM, and prints JSON: each function's share of
the time, and every pair of caller and callee that a full trace of the same work has.
"""

import asyncio
import ctypes
import json
import os
import runpy
import signal
import sys
import time

TRACE_SECONDS = 1.5


def benchmark(name, call):
    def prepare():
        folder = sys.argv[3]
        sys.path.append(os.path.dirname(folder))
        sys.modules["psutil"] = None  # pyperf does without it, and it is built for one Python
        names = runpy.run_path(f"{folder}/data-files/benchmarks/bm_{name}/run_benchmark.py")
        return eval(f"lambda: {call}", {**names, "asyncio": asyncio})

    return prepare


def tokenizer():
    """Generators over generators, from the standard library."""
    import ast
    import difflib
    import inspect
    import io
    import tokenize

    text = inspect.getsource(difflib)
    tree, lines = ast.parse(text), text.splitlines()[:300]

    def work():
        list(tokenize.generate_tokens(io.StringIO(text).readline))
        list(ast.walk(tree))
        list(difflib.ndiff(lines, [line.replace("the", "a") for line in lines]))

    return work


def streams():
    """An asyncio server and its clients, on the standard library's streams."""

    async def answer(reader, writer):
        while line := await reader.readline():
            writer.write(line.upper())
            await writer.drain()
        writer.close()

    async def ask(port):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for _ in range(100):
            writer.write(b"hello\n")
            await asyncio.wait_for(reader.readline(), 10)
        writer.close()
        await writer.wait_closed()

    async def serve():
        async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
            await asyncio.gather(*[ask(server.sockets[0].getsockname()[1]) for _ in range(8)])

    return lambda: asyncio.run(serve())


def aiohttp_server():
    from aiohttp import web
    from aiohttp.test_utils import TestClient, TestServer

    async def answer(request):
        return web.json_response({"order": request.match_info["number"], **await request.json()})

    async def ask(client):
        for number in range(50):
            async with client.post(f"/orders/{number}", json={"items": [1, 2, 3]}) as response:
                await response.json()

    async def serve():
        application = web.Application()
        application.router.add_post("/orders/{number}", answer)
        async with TestClient(TestServer(application, host="127.0.0.1")) as client:
            await asyncio.gather(*[ask(client) for _ in range(8)])

    return lambda: asyncio.run(serve())


def pandas_job():
    import pandas as pd

    table = pd.DataFrame({"key": [n % 40 for n in range(400)], "name": map(str, range(400))})

    def work():
        table.groupby("key").apply(lambda group: group.sort_values("name").head(2))
        table.apply(lambda row: f"{row['key']}-{row['name']}", axis=1)
        pd.concat(row.to_frame().T for _, row in table.head(40).iterrows()).astype(str).describe()

    return work


PROGRAMS = {
    "richards": benchmark("richards", "Richards().run(1)"),
    "raytrace": benchmark("raytrace", "bench_raytrace(1, 30, 30, None)"),
    "nqueens": benchmark("nqueens", "bench_n_queens(7)"),
    "hexiom": benchmark("hexiom", "main(1, 25)"),
    "comprehensions": benchmark("comprehensions", "bench_comprehensions(1000)"),
    "async_tree": benchmark("async_tree", "asyncio.run(NoneAsyncTree().recurse_with_gather(4))"),
    "tokenizer": tokenizer,
    "streams": streams,
    "aiohttp": aiohttp_server,
    "pandas": pandas_job,
}


def name_of(code):
    return f"{code.co_filename}:{getattr(code, 'co_qualname', code.co_name)}"


def trace(work):
    """The pairs of code objects, by their ids, since equal ones need not be the same."""
    pairs = {}

    def note(frame, event, _):
        if event == "call":
            caller, callee = frame.f_back.f_code, frame.f_code
            pairs[id(caller), id(callee)] = caller, callee

    sys.setprofile(note)
    repeat(work, time.monotonic() + TRACE_SECONDS)
    sys.setprofile(None)
    return list(pairs.values())


def repeat(work, deadline):
    while time.monotonic() < deadline:
        work()


def main(program, oracle_path, _):
    work = PROGRAMS[program]()
    work()
    pairs = trace(work)
    codes = {id(code): code for pair in pairs for code in pair}.values()
    oracle = ctypes.PyDLL(oracle_path)

    def report(*_):
        samples = oracle.oracle_stop()
        truth = {"self": {}, "total": {}, "pairs": [list(map(name_of, pair)) for pair in pairs]}
        for kind, count in [("self", oracle.oracle_self), ("total", oracle.oracle_total)]:
            for code in codes:
                share = count(ctypes.py_object(code)) / samples
                truth[kind].setdefault(name_of(code), []).append(share)
        print(json.dumps(truth), flush=True)
        os._exit(0)

    signal.signal(signal.SIGTERM, report)
    for code in codes:
        oracle.oracle_watch(ctypes.py_object(code))
    oracle.oracle_start()
    print(flush=True)
    repeat(work, float("inf"))


if __name__ == "__main__":
    main(*sys.argv[1:])
