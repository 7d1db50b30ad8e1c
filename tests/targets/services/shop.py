"""What the routes of each framework's shop do."""

import time

PAUSE = 0.08


def look_up():
    time.sleep(PAUSE)
    return "found"
