"""Known amounts of work for the counters. usage: traffic.py MIB HOST PORT"""

import os
import socket
import sys
import time

block, count = bytes(1 << 20), int(sys.argv[1])
print("ready", flush=True)
sys.stdin.readline()
with open("written", "wb") as file:
    for _ in range(count):
        file.write(block)
    file.flush()
    os.fsync(file.fileno())
    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
with open("written", "rb") as file, socket.create_connection(sys.argv[2:]) as peer:
    peer.sendfile(file)
    peer.shutdown(socket.SHUT_WR)
    peer.recv(1)
end = time.process_time() + 1.5
while time.process_time() < end:
    pass
print("done", flush=True)
sys.stdin.readline()
