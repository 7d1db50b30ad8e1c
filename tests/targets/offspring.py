"""Has children, in one of several ways, for each line of its input. Answers with their pids.

usage: offspring.py WAY
"""

import os
import subprocess
import sys
import time

SLEEP = [sys.executable, "-c", "import time; time.sleep(60)"]


def fork(work):
    if not (pid := os.fork()):
        work()
        os._exit(0)
    return pid


def brief_work():
    time.sleep(0.05)


def brief():
    return [os.waitpid(fork(brief_work), 0)[0] for _ in range(10)]


def not_python():
    """Until they have used enough CPU, however busy the machine is."""
    while sum(os.times()[2:4]) < 0.6:
        subprocess.run("i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done", shell=True)
    return [sum(os.times()[2:4])]


def slow_to_exec():
    """The child shares this process's memory, and waits to open a pipe before it runs `false`."""
    os.mkfifo("pipe")
    opener = subprocess.Popen("sleep 0.4; : > pipe", shell=True)
    actions = [(os.POSIX_SPAWN_OPEN, 0, "pipe", os.O_RDONLY, 0)]
    pid = os.waitpid(os.posix_spawnp("false", ["false"], os.environ, file_actions=actions), 0)[0]
    opener.wait()
    return [pid]


def orphan(start):
    """A grandchild, whose parent ends at once."""
    reader, writer = os.pipe()
    os.waitpid(fork(lambda: os.write(writer, b"%d" % start())), 0)
    return int(os.read(reader, 20))


def daemons():
    def in_new_session():
        os.setsid()
        return fork(lambda: time.sleep(60))

    return [orphan(in_new_session), orphan(lambda: subprocess.Popen(SLEEP).pid)]


print(flush=True)
for _ in sys.stdin:
    print(*globals()[sys.argv[1]](), flush=True)
