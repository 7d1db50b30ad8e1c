"""The counters of nodes and processes, against known amounts."""

import os
import socket
import sys
import tempfile
import threading
from pathlib import Path

import pytest

from support import network
from support.needs import need
from support.runs import profctl
from support.tools import pinned

MIB = 1 << 20
approx = pytest.approx


def counters(run, *options):
    return {(c["name"], c.get("pid")): c for c in run.report(*options)["counters"]}


def total(counter):
    return counter["mean"] * counter["seconds"]


def drain(server):
    with server, server.accept()[0] as peer:
        while peer.recv(MIB):
            pass


def test_cpu_disk_and_network(lab, address):
    host, server = network.Host(lab), socket.create_server((network.HEAD, 0))
    threading.Thread(target=drain, args=[server], daemon=True).start()
    # The tests' own folder may be in memory.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as disk:
        job = lab.target(
            sys.executable, "traffic.py", 64, *server.getsockname(), prefix=host.prefix, cwd=disk
        )
        coordinator = lab.coordinator(listen=address)
        coordinator.agent("node", job.pid, prefix=host.prefix)
        coordinator.wait_for_ticks("node", 1)
        print(file=job.stdin, flush=True)
        assert job.stdout.readline(), job.log()
        coordinator.stop()
    run = coordinator.run
    found = counters(run)
    assert total(found["network_out", None]) == approx(64 * MIB, rel=0.06)
    assert total(found["network_in", None]) < 4 * MIB and found["loopback", None]["peak"] == 0
    for name in ["disk_write", "disk_read"]:
        assert total(found[name, job.pid]) == approx(64 * MIB, rel=0.05)
        assert total(found[name, None]) > 60 * MIB
    assert 1.3 < total(found["cpu", job.pid]) < total(found["cpu", None]) + 0.1
    assert found["cpu", None]["limit"] == os.cpu_count()
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    assert found["memory", None]["limit"] == approx(installed, rel=0.01)
    assert 20 * MIB < found["memory", None]["mean"] < found["memory", None]["limit"]

    # Sums from a segment's totals, and from its batches.
    assert total(counters(run, "--from", "1ms")["network_out", None]) == approx(64 * MIB, rel=0.06)
    assert total(counters(run, "--from", run.summary["seconds"] - 0.6)["network_out", None]) < MIB
    assert max(value for _, value in run.counter("network out (MiB/s)")) == approx(
        found["network_out", None]["peak"] / MIB, abs=0.01
    )
    assert "NET-OUT" in profctl("report", run.folder).stdout
    assert "WRITTEN" in profctl("report", run.folder, "--by", "process").stdout


def test_pressure_shows_processes_that_wait_for_a_cpu(lab, act):
    need(Path("/proc/pressure/cpu").exists(), "a kernel that counts pressure")
    jobs = [act("busy", prefix=pinned(0)) for _ in range(3)]
    assert counters(lab.watch(jobs[0], 1.2))["cpu_pressure", None]["mean"] > 0.3


WRITERS = """import os, sys, threading
def write(mib):
    with open(f"{mib}", "wb") as file:
        file.write(bytes(mib << 20))
    counts.append(int(open("/proc/thread-self/io").read().split("write_bytes:")[1].split()[0]))
counts = []
input(os.linesep)
if not (child := os.fork()):
    write(32)
    os._exit(0)
write(8)
os.waitpid(child, 0)
input(os.linesep)
thread = threading.Thread(target=write, args=[4])
thread.start(), thread.join()
input(f"{sum(counts)}{os.linesep}")"""


def test_a_childs_disk_traffic_is_not_its_parents(lab):
    """By each thread's own count, which includes the file system's records."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as disk:
        job = lab.start(sys.executable, "-Buc", WRITERS, cwd=disk)
        coordinator = lab.coordinator()
        assert job.stdout.readline()
        coordinator.agent("node", job.pid)
        coordinator.wait_for_ticks("node", 1)
        for _ in range(2):
            print(file=job.stdin, flush=True)
            said = job.stdout.readline()
            coordinator.wait_for_ticks("node", 100)
        coordinator.stop()
    assert total(counters(coordinator.run)["disk_write", job.pid]) == approx(int(said), rel=0.05)
