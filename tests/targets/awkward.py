"""Names that have broken readers, and a stack of over 1,024 frames."""

import sys
import threading
import time

NAME = '</script><img src=x onerror="window.pwned=1">;&\n\'ünï\ufffe\U0001f600'  # at name


def spin(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:  # at spin
        pass


def awkward():
    spin(3600)


def plunge(depth):
    return plunge(depth - 1) if depth else time.sleep(3600)


names = ["co_name", *["co_qualname"] * (sys.version_info >= (3, 11))]
awkward.__code__ = awkward.__code__.replace(**dict.fromkeys(names, NAME))
sys.setrecursionlimit(2000)
threading.Thread(target=plunge, args=(1100,), name=NAME, daemon=True).start()
time.sleep(0.1)
print("ready", flush=True)
awkward()
