# /// script
# [tool.scoreboard]
# answer = ['wait_for_receipt', 'event loop']
# ///
"""A coroutine polls with time.sleep, which blocks the event loop.

Cause: wait_for_receipt sleeps between polls with time.sleep, not asyncio.sleep, so none of the
other deliveries can go on in the meantime.
"""

import asyncio
import hmac
import json
import time


async def partner_endpoint(reader, writer):
    await reader.readline()
    writer.write(b"pending\n")
    await reader.readline()
    await asyncio.sleep(0.02)
    writer.write(b"accepted\n")
    await writer.drain()
    writer.close()


def signed_event(number):
    lines = [{"sku": number * 7 + n, "quantity": n % 5 + 1} for n in range(1500)]
    digest = hmac.digest(b"example", json.dumps(lines).encode(), "sha256")
    return json.dumps({"order": number, "signature": digest.hex()}).encode() + b"\n"


async def wait_for_receipt(reader, writer):
    while (status := (await reader.readline()).strip()) == b"pending":
        time.sleep(0.025)
        writer.write(b"status\n")
        await writer.drain()
    return status


async def deliver(number, port, slots):
    async with slots:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(signed_event(number))
        status = await wait_for_receipt(reader, writer)
        writer.close()
        await writer.wait_closed()
        return status


async def main():
    async with await asyncio.start_server(partner_endpoint, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        slots = asyncio.Semaphore(20)
        receipts = await asyncio.gather(*(deliver(n, port, slots) for n in range(260)))
    print(receipts.count(b"accepted"), "events accepted")


if __name__ == "__main__":
    asyncio.run(main())
