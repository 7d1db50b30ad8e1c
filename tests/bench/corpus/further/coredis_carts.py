# /// script
# requires-python = "==3.11.*"
# dependencies = ["coredis==6.4.0"]
# [tool.scoreboard]
# answer = ['CommandRequest|key_indices|type_adapter|commands[/.]request', 'grows|leak']
# fixed = ["coredis==6.6.0"]
# ///
"""A Redis client keeps every command that it has sent, with its arguments.

Report: https://github.com/alisaifee/coredis/issues/361
Cause: properties of CommandRequest, such as keys, are wrapped in functools.cache, which
holds each request for ever.
"""

import asyncio
import json
import random
import socket
import subprocess
import time

import coredis

PORT = 6391


def start_redis():
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(PORT), "--save", ""]
    server = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    for _ in range(400):
        try:
            socket.create_connection(("127.0.0.1", PORT)).close()
            return server
        except OSError:
            time.sleep(0.05)
    server.terminate()
    raise RuntimeError("Redis did not start")


def render_cart(rng, products):
    items = rng.sample(products, 60)
    return json.dumps({"items": items, "total": sum(item["price"] for item in items)})


async def publish_carts():
    rng = random.Random(2)
    products = [
        {"sku": n, "price": rng.randrange(100, 9000), "description": rng.randbytes(150).hex()}
        for n in range(500)
    ]
    async with coredis.Redis("127.0.0.1", PORT) as client:
        for visit in range(14_000):
            await client.set(f"cart:{visit % 100}", render_cart(rng, products))
        print(await client.dbsize(), "carts")


def main():
    server = start_redis()
    try:
        asyncio.run(publish_carts())
    finally:
        server.terminate()
        server.wait()


if __name__ == "__main__":
    main()
