# /// script
# requires-python = "==3.11.*"
# dependencies = [
#     "httpx==0.23.3", "anyio==4.17.0", "certifi==2026.10.19.post1", "h11==0.14.0",
#     "httpcore==0.16.3", "idna==3.22", "rfc3986==1.5.0", "sniffio==1.3.1",
#     "typing-extensions==4.16.0",
# ]
# [tool.scoreboard]
# answer = ['\bdecode\b']
# fixed = [
#     "httpx==0.24.0", "anyio==4.17.0", "certifi==2026.10.19.post1", "h11==0.14.0",
#     "httpcore==0.17.3", "idna==3.22", "sniffio==1.3.1", "typing-extensions==4.16.0",
# ]
# ///
"""Reading a large response line by line is quadratic.

Report: https://github.com/encode/httpx/issues/2422
Fix: https://github.com/encode/httpx/pull/2423
Cause: LineDecoder.decode walks the text a character at a time, and copies all the rest of it after
each line. The fix uses str.splitlines.
"""

import collections
import json

import httpx


def export(request):
    rows = ({"id": n, "level": ("info", "warn")[n % 7 == 0], "ms": n % 900} for n in range(95_000))
    return httpx.Response(200, text="".join(json.dumps(row) + "\n" for row in rows))


def main():
    levels = collections.Counter()
    with httpx.Client(transport=httpx.MockTransport(export)) as client:
        for line in client.get("http://localhost/export").iter_lines():
            levels[json.loads(line)["level"]] += 1
    print(levels)


main()
