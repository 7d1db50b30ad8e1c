# /// script
# requires-python = "==3.11.*"
# dependencies = ["python-multipart==0.0.9"]
# [tool.scoreboard]
# answer = ['_internal_write']
# fixed = ["python-multipart==0.0.12"]
# ///
"""Parsing an uploaded file with Windows line endings takes Python steps for every line.

Report: https://github.com/Kludex/python-multipart/issues/67, fixed by
https://github.com/Kludex/python-multipart/pull/137
Cause: MultipartParser._internal_write looks for the boundary in a Python loop, and takes each
CR LF for the start of one.
"""

import hashlib
import io
import random
import zlib

import multipart

BOUNDARY = "----LabUpload5c1e07a9d2b34f68"


def instrument_export(rng):
    return "".join(f"{n},{rng.gauss(40, 9):.1f}\r\n" for n in range(100_000)).encode()


def form_body(name, content):
    head = (
        f"--{BOUNDARY}\r\n"
        f'Content-Disposition: form-data; name="results"; filename="{name}"\r\n'
        "Content-Type: text/csv\r\n\r\n"
    )
    return head.encode() + content + f"\r\n--{BOUNDARY}--\r\n".encode()


def receive(body):
    files = []
    headers = {
        "Content-Type": f"multipart/form-data; boundary={BOUNDARY}",
        "Content-Length": str(len(body)),
    }
    multipart.parse_form(headers, io.BytesIO(body), None, files.append)
    with files[0].file_object as upload:
        upload.seek(0)
        return upload.read()


def archive(content):
    return hashlib.sha256(content).hexdigest(), len(zlib.compress(content, 1))


def main():
    rng = random.Random(3)
    exports = [instrument_export(rng) for _ in range(4)]
    stored = 0
    for number in range(64):
        sent = exports[number % len(exports)]
        content = receive(form_body(f"plate-{number}.csv", sent))
        assert content == sent
        stored += archive(content)[1]
    print(f"{stored} bytes archived")


if __name__ == "__main__":
    main()
