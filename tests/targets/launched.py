"""Says how it was launched, and then names each signal that it gets.

usage: launched.py FILE [catch]
SIGRTMAX ends it, with status 7. It writes JSON to the file, since its streams may be closed.
"""

import json
import os
import resource
import signal
import sys
from pathlib import Path


def describe():
    status = Path("/proc/self/status").read_text().splitlines()
    links = {fd: Path(f"/proc/self/fd/{fd}") for fd in range(64)}
    scheduling = Path("/proc/self").glob("sched")
    terminal = next((fd for fd in range(3) if os.isatty(fd)), None)
    return {
        "signals": [line for line in status if line.startswith(("SigBlk", "SigIgn", "Umask"))],
        "descriptors": {
            fd: os.readlink(link).split(":")[0].rstrip("0123456789").split(".log")[-1]
            for fd, link in links.items()
            if link.is_symlink()
        },
        "is_in_sessions_group": os.getpgrp() == os.getsid(0),
        "has_terminal": terminal is not None and os.tcgetpgrp(terminal) == os.getpgrp(),
        "limit": resource.getrlimit(resource.RLIMIT_NOFILE),
        "policy": [os.sched_getscheduler(0), os.nice(0)],
        "slice": [line for path in scheduling for line in path.open() if "se.slice" in line],
        "variables": sorted(os.environ.keys() - {"_", "PWD", "SHLVL"}),
    }


def say(what):
    with open(sys.argv[1], "a") as file:
        print(json.dumps(what), file=file)


facts = describe()
caught = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP} if "catch" in sys.argv else []
signal.pthread_sigmask(signal.SIG_BLOCK, [*caught, signal.SIGRTMAX])
say({**facts, "pid": os.getpid(), "session": os.getsid(0)})
while (number := signal.sigwaitinfo([*caught, signal.SIGRTMAX]).si_signo) != signal.SIGRTMAX:
    say(number)
sys.exit(7)
