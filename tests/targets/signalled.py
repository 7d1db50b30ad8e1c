"""Says when it is ready, and each time that SIGUSR1 comes."""

import os
import signal
import time

signal.signal(signal.SIGUSR1, lambda *_: os.write(1, b"SIGUSR1\n"))
print("ready", flush=True)
time.sleep(600)
