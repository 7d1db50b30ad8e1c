"""Threads that wait for each other, or merely wait. usage: deadlock.py locks|idle"""

import sys
import threading

stock, ledger, both_hold = threading.Lock(), threading.Lock(), threading.Barrier(2)


def transfer(first, second):
    with first:
        both_hold.wait()
        with second:  # at second
            pass


print("ready", flush=True)
sys.stdin.readline()
if sys.argv[1] == "locks":
    threading.Thread(target=transfer, args=[stock, ledger], name="buyer").start()
    threading.Thread(target=transfer, args=[ledger, stock], name="seller").start()
else:
    threading.Thread(target=lambda: threading.Event().wait()).start()
    threading.Event().wait(1000)
