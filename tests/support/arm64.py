"""An arm64 machine in qemu, on which a test runs commands.

It sees Debian's arm64 packages as its /usr, and the checkout, the arm64 interpreters and one folder
under the names that they have here. It may write only to that folder and its own /run. Its network
reaches only the loopback of the test's namespace, as HOST.
"""

import shlex
import shutil
import subprocess

from support.guest import copy_in, pack_initrd
from support.link import TOKEN
from support.needs import need, need_isolation
from support.network import connect, free_address
from support.runs import CHILD_CRASH
from support.tools import CACHE, ROOT, TARGETS, wait_for

ARM64 = CACHE / "arm64"
ARM64_BUILD = ROOT / "build-arm64"
# conda-forge's builds, which tests/setup/arm64.sh installs.
ARM64_VERSIONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t"]
HOST = "10.0.2.2"
SHELL_PORT, OPEN_PORT = 23, 7700  # the second is reached from here at `open_address`
PATIENCE_SECONDS = 200
# It signs return addresses, by a method that is quick to emulate.
PROCESSOR = "max,pauth-impdef=on,sve=off,sme=off"


def need_arm64(path):
    return need(path.exists() and path, f"{path}, which tests/run.sh --full arm64 makes")


def arm64_python(version):
    return need_arm64(ARM64 / "pythons" / version / "bin/python")


class GuestProcess:
    """Has `pid`, `stdin`, `stdout` and `log()`, as those of a Lab do."""

    def __init__(self, address, words, log):
        self.log = log.read_text
        self.connection = connect(address)
        self.connection.settimeout(PATIENCE_SECONDS)
        self.stdin, self.stdout = self.connection.makefile("w"), self.connection.makefile("r")
        self.stdin.reconfigure(line_buffering=True)
        self.status = log.with_suffix(".status")
        command = shlex.join(["sh", "-c", 'echo $$; exec "$@"', "sh", *map(str, words)])
        print(f"setsid {command} 2>{log}; echo $? >{self.status}; exit", file=self.stdin)
        self.pid = int(self.stdout.readline())

    def poll(self):
        written = self.status.read_text() if self.status.exists() else ""
        return int(written) if written else None

    def wait(self):
        wait_for(lambda: self.poll() is not None, "a guest's process to end", PATIENCE_SECONDS)
        assert CHILD_CRASH not in self.log(), self.log()
        return self.poll()

    def close(self):
        for stream in self.stdin, self.stdout, self.connection:
            stream.close()


class Guest:
    """`kernel` is "4k" or "16k", the size of its pages. Commands start in `folder`."""

    def __init__(self, folder, kernel="16k"):
        need_isolation()
        self.folder, self.started, self.count = folder, [], 0
        self.shell_address, self.open_address = free_address(), free_address("127.0.0.2")
        self.console = folder / "console"
        command = self._command(need_arm64(ARM64 / "kernels" / kernel))
        self.qemu = subprocess.Popen(command, stdin=subprocess.DEVNULL)

    def __enter__(self):
        def is_up():
            console = self.console.read_text(errors="replace") if self.console.exists() else ""
            assert self.qemu.poll() is None, console
            return "## up" in console

        try:
            wait_for(is_up, "the guest to boot", PATIENCE_SECONDS)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.qemu.kill()
        self.qemu.wait()

    def _make_initrd(self, kernel, shares):
        root = self.folder / "root"
        copy_in(root, need_arm64(ARM64 / "sysroot/bin/busybox"), "tools/busybox")
        (root / "tools/sh").symlink_to("busybox")
        copy_in(root, TARGETS / "guest_arm64.sh", "init")
        shutil.copytree(kernel / "modules", root / "modules")
        (root / "shares").write_text("".join(f"{place}\n" for place in shares))
        (root / "profile").write_text(
            f"cd {self.folder}\n"
            f"export HOME=/run PATH=$PATH:{ARM64_BUILD}/bin PROFCOORD_TOKEN={TOKEN}\n"
        )
        return pack_initrd(root)

    def _command(self, kernel):
        shares = {"/usr": ARM64 / "sysroot/usr", **{p: p for p in [ARM64, ROOT, self.folder]}}
        need_arm64(ARM64_BUILD / "bin/profagent")
        command = [need(shutil.which("qemu-system-aarch64"), "qemu-system-aarch64"), "-nodefaults"]
        command += ["-M", "virt", "-accel", "tcg", "-cpu", PROCESSOR, "-smp", "2", "-m", "1536"]
        command += ["-display", "none", "-no-reboot", "-serial", f"file:{self.console}"]
        ports = {self.shell_address: SHELL_PORT, self.open_address: OPEN_PORT}
        forwards = [f"hostfwd=tcp:{outer}-:{inner}" for outer, inner in ports.items()]
        command += ["-netdev", ",".join(["user,id=net,ipv6=off", *forwards])]
        command += ["-device", "virtio-net-device,netdev=net", "-device", "virtio-rng-device"]
        for number, path in enumerate(shares.values()):
            access = "" if path == self.folder else ",readonly=on"
            command += ["-fsdev", f"local,id=f{number},path={path},security_model=none{access}"]
            command += ["-device", f"virtio-9p-device,fsdev=f{number},mount_tag=share{number}"]
        command += ["-kernel", kernel / "vmlinuz", "-initrd", self._make_initrd(kernel, shares)]
        return [*command, "-append", "console=ttyAMA0 quiet panic=-1 cryptomgr.notests"]

    def start(self, *words):
        self.count += 1
        self.started.append(
            GuestProcess(self.shell_address, words, self.folder / f"{self.count}.log")
        )
        return self.started[-1]

    def run(self, *words, status=0):
        """Returns what it prints."""
        process = self.start(*words)
        output = process.stdout.read()
        assert process.wait() == status, f"{words}\n{output}{process.log()}"
        return output

    def target(self, python, script, *arguments):
        """Runs a script of tests/targets, and waits for the line that says it is ready."""
        process = self.start(python, TARGETS / script, *arguments)
        assert process.stdout.readline(), process.log()
        return process

    def address_of(self, coordinator):
        """Of one on this machine's loopback."""
        return coordinator.address.replace("127.0.0.1", HOST)

    def agent(self, coordinator, name, *pids, flags=()):
        assert pids, "an agent is always scoped"
        scope = [word for pid in pids for word in ("--pid", pid)]
        address = self.address_of(coordinator)
        return self.start("profagent", "--coordinator", address, "--node", name, *scope, *flags)

    def end_all(self):
        groups = [f"-{process.pid}" for process in self.started if process.poll() is None]
        self.run("sh", "-c", 'kill -9 "$@"; true', "sh", *groups)
        while self.started:
            self.started.pop().close()
