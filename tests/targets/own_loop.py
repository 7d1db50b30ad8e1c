"""A worker loop that no framework runs. Its fields are kept in each of the ways that Python has."""

import sys
import time

SETTINGS = {"queue": "mail"}


class Message:
    __slots__ = ("body", "header")


class Header:
    def __init__(self, kind, number):
        self.kind, self.details = kind, {"number": number}


def handle(message):
    def pause():
        time.sleep(0.08 if message else 0)  # so the argument is in a cell

    pause()


print("ready", flush=True)
sys.stdin.readline()
for number in range(7):
    message = Message()
    message.header, message.body = Header("digest" if number > 4 else "alert", number), "planted"
    handle(message)
print("done", flush=True)
sys.stdin.readline()
