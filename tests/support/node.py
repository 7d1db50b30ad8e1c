"""A machine that runs containers: namespaces and cgroups of its own, which end with the test."""

import contextlib
import os
import tempfile
from pathlib import Path

from support.needs import need, need_isolation, need_root
from support.tools import wait_for

NAMESPACES = ["--cgroup", "--ipc", "--mount", "--net", "--pid", "--uts"]
START = """set -e
hostname {name}
cd {name}
ip link set lo up
for folder in /run /dev/shm /sys/fs/cgroup; do mount -t tmpfs -o mode=755 none $folder; done
for folder in /var/lib /var/log; do mkdir -p .$folder; mount --bind .$folder $folder; done
for folder in /var/lib/{{containerd,containers,docker}}; do
    mount --mkdir -t tmpfs -o mode=755 none $folder
done
for file in hosts resolv.conf; do touch $file; mount --bind $file /etc/$file; done
{cgroups}
mount --make-rshared /
cd ..
echo
read _
"""
PROTECT = """
for folder in /proc/sys/{fs,kernel,vm}; do mount --bind -o ro $folder $folder; done
for file in /proc/sys/kernel/{panic,panic_on_oops,keys/root_max*} \
        /proc/sys/vm/{overcommit_memory,panic_on_oom}; do
    cat $file >/run/${file##*/}; mount --bind /run/${file##*/} $file
done
"""


def own_cgroups():
    """The folder of ours in each hierarchy, by its controllers. Version 2 has none."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    found = {}
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, names, path = line.split(":", 2)
        for _, point, kind, options, *_ in mounts:
            if kind == "cgroup2" if not names else f",{names}," in f",{options},":
                found[names] = Path(point + path)
    return found


def make_cgroup(parent):
    folder = Path(tempfile.mkdtemp(prefix="test-", dir=parent))
    folder.chmod(0o755)
    for name in ["cpuset.cpus", "cpuset.mems"]:
        if (folder / name).exists():
            (folder / name).write_text((parent / name).read_text())
    if (folder / "cpu.shares").exists():  # or a whole machine would weigh as one process
        (folder / "cpu.shares").write_text("4096")
    return folder


def remove_cgroup(folder):
    with contextlib.suppress(OSError):  # its processes are still dying
        for each, *_ in os.walk(folder, topdown=False):
            os.rmdir(each)
    return not folder.exists()


class Node:
    """With `limits` it has version 1 of cgroups, and else version 2 without controllers."""

    def __init__(self, lab, name="node", limits=True):
        need_root()
        need_isolation()
        parents = own_cgroups()
        need("memory" in parents if limits else "" in parents, f"cgroups v{1 if limits else 2}")
        self.lab, self.name, self.limits = lab, name, limits
        self.folder = lab.folder / name  # has its /var/lib, /var/log and /etc/hosts
        self.folder.mkdir()
        (self.folder / "hosts").write_text(f"127.0.0.1 localhost {name}\n")
        self.cgroups = {names: make_cgroup(parent) for names, parent in parents.items()}

    def __enter__(self):
        mounts = [
            f"mount --mkdir -t cgroup -o {names} none /sys/fs/cgroup/{names.split('=')[-1]}"
            for names in filter(None, self.cgroups)
        ]
        script = "\n".join(mounts) if self.limits else "mount -t cgroup2 none /sys/fs/cgroup"
        joins = "".join(f"echo 0 >{folder}/cgroup.procs && " for folder in self.cgroups.values())
        join = ["sh", "-c", f'{joins}exec "$@"', "-"]
        unshare = ["unshare", *NAMESPACES, "--fork", "--kill-child", "--mount-proc"]
        script = START.format(name=self.name, cgroups=script)
        self.holder = self.lab.start(*join, *unshare, "bash", "-c", script)
        try:
            assert self.holder.stdout.readline(), self.holder.log()
        except BaseException:
            self.__exit__()
            raise
        pid = self.holder.pid
        self.pid = Path(f"/proc/{pid}/task/{pid}/children").read_text().strip()
        self.prefix = [*join, "nsenter", "--target", self.pid, *NAMESPACES, "--wd"]
        return self

    def __exit__(self, *_):
        self.holder.kill_group()
        for folder in self.cgroups.values():
            wait_for(lambda folder=folder: remove_cgroup(folder), f"{folder} to be empty")

    def protect_kernel(self):
        """A kubelet and Docker change its settings: they get copies, and the rest read-only."""
        self.run("bash", "-ec", PROTECT)

    def start(self, *command, **options):
        return self.lab.start(*self.prefix, *command, **options)

    def run(self, *command, text="", check=True, **options):
        """Returns what it prints, or None if it fails unchecked."""
        process = self.start(*command, **options)
        output = process.communicate(text)[0]
        assert process.returncode == 0 or not check, f"{command}\n{output}{process.log()}"
        return output if process.returncode == 0 else None
