# /// script
# requires-python = "==3.11.*"
# dependencies = [
#     "httpx-sse==0.4.2", "anyio==4.17.0", "certifi==2026.10.19.post1", "h11==0.16.0",
#     "httpcore==1.0.9", "httpx==0.28.1", "idna==3.22", "typing-extensions==4.16.0",
# ]
# [tool.scoreboard]
# answer = ['_splitlines_sse']
# fixed = [
#     "httpx-sse==0.4.3", "anyio==4.17.0", "certifi==2026.10.19.post1", "h11==0.16.0",
#     "httpcore==1.0.9", "httpx==0.28.1", "idna==3.22", "typing-extensions==4.16.0",
# ]
# ///
"""Reading a busy stream of server-sent events takes a whole core.

Report: https://github.com/florimondmanca/httpx-sse/pull/40
Cause: The text is split into lines by a Python loop over its characters. The fix uses str.split.
"""

import json

import httpx
from httpx_sse import connect_sse


def feed(request):
    def events():
        for n in range(11_000):
            update = {"document": n, "text": f"paragraph {n} of the minutes. " * 100}
            yield f"event: update\ndata: {json.dumps(update)}\n\n".encode()

    return httpx.Response(200, headers={"content-type": "text/event-stream"}, content=events())


def main():
    client = httpx.Client(transport=httpx.MockTransport(feed))
    with client, connect_sse(client, "GET", "http://localhost/feed") as source:
        print(sum(len(event.json()["text"]) for event in source.iter_sse()))


main()
