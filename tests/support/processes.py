"""Starts processes, and ends every one of them by its id."""

import contextlib
import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

from support.runs import Run, profctl
from support.tools import BIN, TARGETS, wait_for

TOKEN = "a-token-for-the-tests"


def cpu_seconds(pid):
    """Of all its threads, living and dead, to the nanosecond."""
    return time.clock_gettime(~pid << 3 | 2)


def memory_mib(pid, field="VmRSS"):
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def running(program, *words):
    """The ids of this namespace's processes of that name, and with those arguments."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            name, *arguments = path.read_bytes().decode(errors="replace").split("\0")
            if Path(name).name == program and set(words) <= set(arguments):
                found.append(int(path.parent.name))
    return found


class Lab:
    """A folder, and the processes started for one test or measurement."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.started = []
        clean = {k: v for k, v in os.environ.items() if not k.startswith(("PROFCOORD_", "XDG_"))}
        self.environment = {**clean, "HOME": str(folder), "PROFCOORD_TOKEN": TOKEN}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in reversed(self.started):
            self.kill(process)
            process.communicate()

    def kill(self, process):
        """With its children."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def start(self, *command, env=(), **options):
        """Its standard error goes to a file, which `process.log()` reads."""
        log = self.folder / f"{len(self.started)}.log"
        with log.open("w") as stream:
            process = subprocess.Popen(
                [str(word) for word in command],
                env={
                    k: str(v) for k, v in {**self.environment, **dict(env)}.items() if v is not None
                },
                text=True,
                start_new_session=True,
                **{
                    "stdout": subprocess.PIPE,
                    "stdin": subprocess.PIPE,
                    "stderr": stream,
                    "cwd": self.folder,
                    **options,
                },
            )
        process.log = log.read_text
        self.started.append(process)
        return process

    def target(self, python, script, *arguments, prefix=(), **options):
        """Runs a script of tests/targets, and waits for the line that says it is ready."""
        process = self.start(*prefix, python, TARGETS / script, *arguments, **options)
        assert process.stdout.readline(), process.log()
        return process

    def coordinator(self, *flags, out="run", listen="127.0.0.1:0", **options):
        """With no CPU budget, which on a busy machine would thin the samples that tests count."""
        flags = ["--out", out, "--listen", listen, "--cpu-budget", 0, *flags]
        return Coordinator(self, flags, out, **options)

    def profile(self, job, *flags, out="run", **options):
        """Samples a job that waits for a line, from then until it prints one or ends."""
        coordinator = self.coordinator(*flags, out=out, **options)
        coordinator.agent("node", job.pid)
        coordinator.wait_for_ticks("node", 1)
        print(file=job.stdin, flush=True)
        job.answer = job.stdout.readline()
        assert "Traceback" not in job.log() or job.answer, job.log()
        coordinator.stop()
        return coordinator.run


class Coordinator:
    def __init__(self, lab, flags, out, prefix=(), **options):
        self.lab = lab
        self.flags = []  # for profctl
        self.process = lab.start(*prefix, BIN / "profcoord", *flags, **options)
        self.run = Run(lab.folder / out)
        self.address = wait_for(self._announced_address, "the coordinator to listen")

    def _announced_address(self):
        match = re.search(r"listening on (\S+)\n", self.process.log())
        assert match or self.process.poll() is None, self.process.log()
        return match and match[1].replace("*", "localhost")

    def agent(self, name, *pids, flags=(), prefix=(), **options):
        scope = [word for pid in pids for word in ("--pid", pid)]
        assert scope, "an agent is always scoped"
        command = [BIN / "profagent", "--coordinator", self.address, *scope]
        return self.lab.start(*prefix, *command, *["--node", name] * bool(name), *flags, **options)

    def control(self, *arguments, **options):
        words = [*arguments, "--coordinator", self.address, *self.flags]
        return profctl(*words, env=self.lab.environment, cwd=self.lab.folder, **options)

    def start_control(self, *arguments):
        return self.lab.start(BIN / "profctl", *arguments, "--coordinator", self.address)

    def status(self):
        return json.loads(self.control("status", "--json").stdout)

    def nodes(self):
        return {node["name"]: node for node in self.status()["nodes"]}

    def sampled(self):
        return {name for name, node in self.nodes().items() if node["sampled"]}

    def processes(self, node):
        return {p["pid"]: p for p in self.nodes().get(node, {}).get("processes", [])}

    def wait_for_targets(self, node):
        """Waits until the node stands by or samples something, which is sooner than its ticks."""

        def is_ready():
            found = self.nodes().get(node)
            return found and (not found["sampled"] or any(p["sampled"] for p in found["processes"]))

        wait_for(is_ready, f"targets of {node}")

    def wait_for_ticks(self, node, ticks):
        """Waits until that many more have been stored."""
        wanted = self.nodes().get(node, {}).get("ticks", 0) + ticks
        wait_for(lambda: self.nodes().get(node, {}).get("ticks", 0) >= wanted, f"ticks of {node}")

    def stop(self, *flags, status=0):
        result = self.control("stop", *flags, status=status)
        assert self.process.wait(20) == status, self.process.log()
        return result
