# /// script
# requires-python = "==3.11.*"
# dependencies = ["multidict==6.3.2"]
# [tool.scoreboard]
# answer = ['grows|leak', '\bstr\b']
# fixed = ["multidict==6.4.3"]
# ///
"""Going through the items of a case-insensitive dict of headers leaks strings.

Report: https://github.com/aio-libs/multidict/issues/1131
Fix: https://github.com/aio-libs/multidict/pull/1133
Cause: The C code makes an istr for each key that it hands out, and takes one reference too many to
the key's lower-case form, a str.
"""

from multidict import CIMultiDict

HOP_BY_HOP = {"connection", "keep-alive", "te", "upgrade"}


def receive(number):
    lines = [f"X-Trace-Field-{k}: {number + k}" for k in range(8)] + ["Connection: close"]
    return CIMultiDict([tuple(line.split(": ")) for line in lines])


def forward(headers):
    kept = (f"{name}: {value}" for name, value in headers.items() if name.lower() not in HOP_BY_HOP)
    return "\r\n".join(kept)


def main():
    print(sum(len(forward(receive(n))) for n in range(700_000)))


main()
