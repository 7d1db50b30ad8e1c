"""Searches a run for a word, through every layer of compression and encoding."""

import base64
import binascii
import contextlib
import re
import zlib

import pyarrow

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


def layers(data):
    yield data
    if data.startswith(ZSTD_MAGIC):
        yield from layers(pyarrow.input_stream(pyarrow.py_buffer(data), "zstd").read())
        return
    for start in re.finditer(b"\x1f\x8b\x08|\x78[\x01\x5e\x9c\xda]", data):
        with contextlib.suppress(zlib.error):
            yield from layers(zlib.decompressobj(47).decompress(data[start.start() :]))
    for text in re.findall(b"[A-Za-z0-9+/]{200,}=*", data):
        with contextlib.suppress(binascii.Error):
            yield from layers(base64.b64decode(text))


def find(run, word):
    """For each file and table that has it, the text around it."""
    places = {file.name: [file.read_bytes()] for file in run.folder.rglob("*") if file.is_file()}
    for (table,) in run.query("SELECT name FROM sqlite_master WHERE type = 'table'"):
        rows = run.query(f"SELECT * FROM {table}")
        places[table] = [value for row in rows for value in row if isinstance(value, bytes)]
    return {
        name: match[0]
        for name, blobs in places.items()
        for blob in blobs
        for layer in layers(blob)
        if word.encode() in layer
        and (match := re.search(b".{0,40}" + re.escape(word.encode()), layer))
    }
