"""Spins in native code under the name of a tensor's method, and then under another."""

import ctypes
import sys
import types

library = ctypes.CDLL(sys.argv[1])
loss = types.SimpleNamespace(item=library.spin, mean=library.spin)


def fetch(total=0):
    total += loss.item()


def compute(item=None):
    return loss.item, loss.mean()


print(flush=True)
while True:
    fetch()
    compute()
