"""A job with a credential, each with "planted" in it, wherever people put them."""

import sys
import threading
import time

import profcoord

DATABASE = "postgres://bob:planted1@db/x"
PASSWORD = "planted two"


def never_runs():
    return planted_name  # noqa: F821


def wait_for_login(*_):
    headers = {"Authorization": "Bearer planted3"}  # it was planted4 once
    token = "planted"
    print(flush=True)
    while len(headers) + len(token) + len(f"https://bob:planted5@{sys.platform}/"):
        with profcoord.span(f"load {DATABASE}", password=PASSWORD, source=DATABASE):
            time.sleep(0.02)


threading.Thread(target=time.sleep, args=[3600], name=f"reads {DATABASE}", daemon=True).start()
wait_for_login("bob", "planted6")
