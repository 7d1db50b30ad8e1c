"""Starts processes, and ends every one of them by its id."""

import contextlib
import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

from support.link import FLUSH, STATUS, TOKEN, Client
from support.runs import CHILD_CRASH, Run, profctl
from support.tools import BIN, TARGETS, wait_for

PROGRAMS = {"profagent", "profcoord", "profctl"}
HELPER = "prof-unwinder"
CRASHES = [signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGSEGV]
# The last is of a program that had no handler yet, or of a command under one.
STATUSES_AFTER_SIGTERM = [0, 3, -signal.SIGTERM]


def cpu_seconds(pid):
    """Of all its threads, living and dead, to the nanosecond."""
    return time.clock_gettime(~pid << 3 | 2)


def memory_mib(pid, field="VmRSS"):
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def parent_of(pid):
    return int(re.search(r"PPid:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def favour(agent):
    """Under ASan and beside other tests, it would miss whole tasks for want of a CPU."""
    with contextlib.suppress(PermissionError, FileNotFoundError, BlockingIOError):
        os.setpriority(os.PRIO_PROCESS, agent.pid, -10)
        # Where the kernel groups processes by session, that counts only within the agent's own.
        Path(f"/proc/{agent.pid}/autogroup").write_text("-10")


def running(program, *words):
    """The ids of this namespace's processes of that name, and with those arguments."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            name, *arguments = path.read_bytes().decode(errors="replace").split("\0")
            if Path(name).name == program and set(words) <= set(arguments):
                found.append(int(path.parent.name))
    return found


def cpu_seconds_with_helper(pid):
    """Of an agent, and of the process that unwinds its native stacks."""
    helpers = [other for other in running(HELPER) if parent_of(other) == pid]
    return sum(map(cpu_seconds, [pid, *helpers]))


class Process(subprocess.Popen):
    """The leader of a session. It knows whether the test expected it to end."""

    is_end_expected = is_crash_expected = False

    def wait(self, timeout=None):
        self.is_end_expected = True
        return super().wait(timeout)

    def signal_group(self, number):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, number)

    def kill(self):
        """Without its children."""
        super().kill()
        self.wait()

    def kill_group(self):
        self.signal_group(signal.SIGKILL)
        self.wait()

    def is_ours(self):
        return any(Path(word).name in PROGRAMS for word in self.args)

    def end_politely(self):
        """Returns what is wrong with the way it ended, if anything."""
        fault = self._end()
        has_lost_child = CHILD_CRASH in self.log() and not self.is_crash_expected
        return fault or ("lost a child" if has_lost_child else None)

    def _end(self):
        if self.poll() is not None:
            is_fine = self.is_end_expected or self.returncode == 0
            is_fine &= -self.returncode not in CRASHES
            return None if is_fine else f"ended with {self.returncode}"
        self.signal_group(signal.SIGCONT)
        # A second signal keeps a coordinator from waiting for nodes that are gone.
        for seconds in 1, 60:
            self.signal_group(signal.SIGTERM)
            with contextlib.suppress(subprocess.TimeoutExpired):
                is_fine = self.wait(seconds) in STATUSES_AFTER_SIGTERM
                return None if is_fine else f"answered SIGTERM with {self.returncode}"
        return "ignored SIGTERM"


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
        self.close()

    def close(self):
        """Our own programs must end well, which is also when their leaks show."""
        processes, self.started = self.started[::-1], []
        try:
            faults = [(p, p.end_politely()) for p in processes if p.is_ours()]
        finally:
            for process in processes:
                process.kill_group()
                for stream in filter(None, [process.stdin, process.stdout]):
                    with contextlib.suppress(BrokenPipeError):
                        stream.close()
        complaints = [f"{p.args} {fault}\n{p.log()}" for p, fault in faults if fault]
        assert not complaints, "\n".join(complaints)

    def kill(self, process):
        """With its children."""
        if process.is_ours() and not process.is_end_expected:
            assert process.poll() in (None, 0), process.log()
        process.kill_group()

    def start(self, *command, env=(), **options):
        """Its standard error goes to a file, which `process.log()` reads."""
        log = self.folder / f"{len(self.started)}.log"
        with log.open("w") as stream:
            process = Process(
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

    def watch(self, job, seconds, *flags, others=(), **options):
        """Samples a job until that much is recorded, and at least half as many ticks were on time.

        The flags are the coordinator's, and the options the agent's.
        """
        coordinator = self.coordinator(*flags, out=f"watched-{len(self.started)}")
        agent = coordinator.agent("node", job.pid, *others, flags=["--once"], **options)
        coordinator.wait_for_targets("node")

        def progress():
            summary = coordinator.ask(FLUSH)
            (node,) = summary["nodes"]
            return node["ticks"] / summary["rate"], node["late_ticks"] / summary["rate"]

        def is_enough(start=progress()):  # noqa: B008
            passed, late = (now - then for now, then in zip(progress(), start))
            return passed >= seconds and passed - late >= seconds / 2

        time.sleep(seconds)  # Asking sooner would only cut the batches short.
        wait_for(is_enough, "enough ticks")
        coordinator.stop()
        assert agent.wait(20) == 0, agent.log()
        return coordinator.run

    def profile(self, job, *flags, out="run", **options):
        """Samples a job that waits for a line, from then until it prints one or ends."""
        coordinator = self.coordinator(*flags, out=out, **options)
        favour(coordinator.agent("node", job.pid))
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

    def ask(self, verb):
        """Without starting a program, since tests do this often while they wait."""
        with Client(self.address) as client:
            client.greet(self.lab.environment["PROFCOORD_TOKEN"])
            return client.command(verb)

    def status(self):
        if self.flags or "PROFCOORD_TOKEN" not in self.lab.environment:
            return json.loads(self.control("status", "--json").stdout)
        return self.ask(STATUS)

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

    def wait_for_seconds(self, seconds):
        until = self.status()["seconds"] + seconds
        wait_for(lambda: self.status()["seconds"] > until, "the run to go on")

    def stop(self, *flags, status=0):
        result = self.control("stop", *flags, status=status)
        assert self.process.wait(20) == status, self.process.log()
        return result
