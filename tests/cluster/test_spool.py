"""What an agent holds outlives it, and the node's next agent delivers that."""

import os
import re
import signal
import time

import pytest

from support.clocks import HOUR, shifted
from support.network import free_address
from support.tools import wait_for

RATE = 100


class Outage:
    """A coordinator that has been killed under an agent."""

    def __init__(self, lab, job, *flags):
        self.lab, self.job, self.folder = lab, job, lab.folder / "spool"
        self.folder.mkdir()
        self.address = free_address()
        self.coordinator = lab.coordinator(listen=self.address)
        self.agent = self.start_agent(*flags)
        self.coordinator.wait_for_ticks("node", 1)
        self.coordinator.process.kill()
        self.began = time.monotonic()
        wait_for(lambda: "lost the coordinator" in self.agent.log(), "the agent to notice")

    def start_agent(self, *flags, **options):
        flags = ["--spool", self.folder, *flags]
        return self.coordinator.agent("node", self.job.pid, flags=flags, **options)

    def files(self):
        return list(self.folder.iterdir())

    def wait_for_batches(self, count):
        """Until the files have grown so often."""
        sizes = set()

        def has_enough():
            sizes.add(sum(file.stat().st_size for file in self.files()))
            return len(sizes) > count + 1  # one step may be a header alone

        wait_for(has_enough, "batches on the disk")
        return time.monotonic()

    def resume(self, status=0, prefix=(), **options):
        """Returns what the stop said."""
        self.coordinator = self.lab.coordinator(**{"listen": self.address, **options})
        heir = self.start_agent(prefix=prefix)
        wait_for(lambda: "sampling" in heir.log() and not self.files(), "the handover")
        self.coordinator.wait_for_ticks("node", 1)
        return heir.log() + self.coordinator.stop(status=status).stderr

    def assert_stored_once_until(self, moment):
        run = self.coordinator.run
        (node,) = run.summary["nodes"]
        ((origin,),) = run.query("SELECT started_monotonic_ns / 1e9 FROM run")
        (_, first_end), *_ = node["covered"]
        assert moment < origin + first_end < time.monotonic() and node["lost_seconds"] == 0
        assert node["ticks"] == pytest.approx(node["covered_seconds"] * RATE, abs=2)
        assert run.samples("idle") == node["samples"]


def test_a_killed_agents_batches_are_delivered_by_the_next(lab, act):
    outage = Outage(lab, act("idle"))
    outage.wait_for_batches(1)
    assert all(file.stat().st_mode & 0o777 == 0o600 for file in outage.files())
    outage.agent.kill()
    said = outage.resume()
    assert "that an earlier agent left" in said and "lost its agent 1 time" in said
    outage.assert_stored_once_until(outage.began)


@pytest.mark.full
@pytest.mark.parametrize("change", ["none", "the coordinator's address"])
def test_a_terminated_agent_loses_nothing(lab, act, change):
    outage = Outage(lab, act("idle"))
    ended = outage.wait_for_batches(1)
    outage.agent.terminate()
    assert outage.agent.wait(20) == 3 and "for this node's next agent" in outage.agent.log()
    said = outage.resume(listen=outage.address if change == "none" else free_address())
    assert change != "none" or "lost its agent" not in said
    outage.assert_stored_once_until(ended - 2 / RATE)


@pytest.mark.full
def test_after_a_reboot_the_batches_keep_their_times_and_their_node(lab, act, isolated):
    outage = Outage(lab, act("idle"))
    outage.wait_for_batches(2)
    outage.agent.kill()
    (lab.folder / "boot").write_text("another boot")
    script = 'mount --bind boot /proc/sys/kernel/random/boot_id && exec "$@"'
    outage.resume(prefix=["unshare", "--mount", "sh", "-c", script, "-", *shifted(HOUR)])
    outage.assert_stored_once_until(outage.began + 1)
    assert outage.coordinator.run.summary["nodes"][0]["clock_error_seconds"] < 0.1


@pytest.mark.full
def test_a_stalled_coordinator_has_batches_written_and_a_healthy_one_none(lab, act):
    (folder := lab.folder / "spool").mkdir()
    coordinator, untouched = lab.coordinator(), folder.stat().st_mtime_ns
    coordinator.agent("node", act("idle").pid, flags=["--spool", folder])
    coordinator.wait_for_ticks("node", 3 * RATE)
    assert folder.stat().st_mtime_ns == untouched
    coordinator.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: os.listdir(folder), "a file")
    coordinator.process.send_signal(signal.SIGCONT)
    wait_for(lambda: not os.listdir(folder), "the file to go")


@pytest.mark.full
def test_a_torn_spool_is_named_and_what_it_lacks_is_counted(lab, act):
    outage = Outage(lab, act("idle"))
    outage.wait_for_batches(2)
    outage.agent.terminate()
    outage.agent.wait(20)
    (file,) = outage.files()
    os.truncate(file, file.stat().st_size - 1)
    assert "torn or damaged" in outage.resume(status=3)
    (node,) = outage.coordinator.run.summary["nodes"]
    assert node["lost_batches"] == 1 and 0 < node["lost_seconds"] <= 1


@pytest.mark.full
def test_a_spool_never_reaches_another_run(lab, act):
    outage = Outage(lab, act("idle"))
    outage.wait_for_batches(1)
    outage.agent.kill()
    said = outage.resume(out="other")
    assert re.search("dropped .* of the previous run", said) and "lost its agent" not in said
    assert outage.coordinator.run.query("SELECT count(*) FROM agents WHERE sequence") == [(1,)]


@pytest.mark.full
def test_an_agent_for_one_run_leaves_nothing_behind(lab, act):
    outage = Outage(lab, act("idle"), "--once")
    outage.agent.terminate()
    assert outage.agent.wait(20) == 3 and not outage.files()
