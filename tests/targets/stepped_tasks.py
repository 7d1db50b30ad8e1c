"""Red and blue tasks by turns, for tests/replay. usage: stepped_tasks.py dask | asyncio | nested"""

import asyncio
import sys

import stepped
from families import spin


def red(*_):
    spin(40)


def blue(*_):
    spin(40)


def with_dask():
    """Each key is made anew, and freed after its task, so that the next takes its address."""
    from dask.local import execute_task

    def run(work, key):
        execute_task(key, (work, {}), id, tuple, int, None)

    number = 7000
    for _ in stepped.rounds(2):
        run(red, f"red-{number}")
        run(blue, f"blue{number}")
        run(red, ("red", number))
        run(blue, ("blue", number))


async def with_asyncio():
    async def serve(work, rounds):
        for _ in rounds:
            work()
            await asyncio.sleep(0)

    await asyncio.gather(
        asyncio.create_task(serve(red, stepped.rounds()), name="red"),
        asyncio.create_task(serve(blue, iter(int, 1)), name="blue"),
    )


def handle(message):
    message["work"]()


def with_nested_rules():
    """`handle` is a task if its message has a kind. Each message is freed after its call."""
    for _ in stepped.rounds(2):
        handle({"work": red, "kind": "outer"})
        handle({"work": blue, "kind": None})


if sys.argv[1] == "asyncio":
    asyncio.run(with_asyncio())
else:
    {"dask": with_dask, "nested": with_nested_rules}[sys.argv[1]]()
