"""usage: train.py [DEVICE]...  It keeps those open, as CUDA would."""

import os
import sys
import time


def crunch():
    return sum(number * number for number in range(100000))


for device in sys.argv[1:]:
    os.open(device, os.O_RDONLY)
while True:
    crunch()
    time.sleep(0.02)
