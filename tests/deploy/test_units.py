"""The two units, set up by the commands of docs/deploying.md, under systemd as a first process."""

import json
import re

import pytest

from support.engines import start_podman
from support.node import Node
from support.processes import Lab
from support.tools import ROOT, wait_for

pytestmark = pytest.mark.full

# What systemd needs in order to confine a service. None lets it change the kernel's settings.
CAPABILITIES = "DAC_READ_SEARCH,MKNOD,NET_ADMIN,PERFMON,SYS_ADMIN,SYS_PTRACE"
RUN = "/var/lib/profcoord/cluster"


def documented_commands():
    text = (ROOT / "docs/deploying.md").read_text().split("### With systemd")[1].split("\n## ")[0]
    blocks = re.findall(r"(?s)```sh\n(.*?)```", text)
    return [re.sub(r"(?m)^curl .*", "", block) for block in blocks]  # we wait for its health


class Machine:
    def __init__(self, podman):
        self.podman = podman
        self.id = podman.start(
            *[f"--cap-add={CAPABILITIES}", "--security-opt=seccomp=unconfined", "--systemd=always"],
            *[
                "--add-host=head:127.0.0.1",
                f"--volume={ROOT}/deploy:/runs/deploy:ro",
                "systemd",
            ],
        )
        wait_for(lambda: self("systemctl is-active basic.target", check=False), "systemd")
        self("mount --make-rshared /")  # as it does itself, unless it is in a container

    def __call__(self, script, **options):
        return self.podman("exec", self.id, "bash", "-ec", script, **options)

    def show(self, unit, name):
        return self(f"systemctl show --value --property={name} {unit}").strip()

    def is_healthy(self):
        return self("curl --fail --silent localhost:9763/healthz", check=False) is not None

    def status(self):
        return json.loads(self("profctl status --json"))

    def wait_for_ticks(self, ticks):
        def count():
            return sum(node["ticks"] for node in self.status()["nodes"])

        wait_for(self.is_healthy, "its health")
        wanted = count() + ticks
        wait_for(lambda: count() >= wanted, "ticks")


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("units")) as lab, Node(lab, limits=False) as node:
        machine = Machine(start_podman(node, "systemd"))
        machine("systemd-run --uid=nobody --setenv=RANK=3 --unit=job python3 /app/train.py")
        for commands in documented_commands():
            machine(commands)
        machine.wait_for_ticks(100)
        yield machine


def test_the_agent_reads_another_users_job(machine):
    (node,) = machine.status()["nodes"]
    (process,) = node["processes"]
    assert process["labels"] == {"torch.rank": "3"} and process["sampled"]
    machine("profctl flush")
    assert "crunch" in machine(f"profctl report {RUN}")
    assert "captures no source" in machine("journalctl --unit=profagent")


@pytest.mark.parametrize(
    ("unit", "capabilities"), [("profagent", 1 << 2 | 1 << 19 | 1 << 38), ("profcoord", 0)]
)
def test_each_is_confined(machine, unit, capabilities):
    pid = machine.show(unit, "MainPID")
    status = dict(re.findall(r"(\w+):\s+(\w+)", machine(f"cat /proc/{pid}/status")))
    assert int(status["CapEff"], 16) == int(status["CapBnd"], 16) == capabilities
    assert int(status["Uid"]) > 60000 and (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
    assert machine(f"findmnt --task {pid} --noheadings --output VFS-OPTIONS /").startswith("ro,")


def test_both_are_restarted_after_a_kill_and_go_on_with_the_run(machine):
    run = machine.status()["nodes"]
    machine("systemctl kill --signal=KILL profagent profcoord")
    for unit in ["profagent", "profcoord"]:
        wait_for(lambda unit=unit: machine.show(unit, "NRestarts") == "1", f"the restart of {unit}")
    machine.wait_for_ticks(50)
    (node,) = machine.status()["nodes"]
    assert node["ticks"] > run[0]["ticks"]
    assert "resuming" in machine("journalctl --unit=profcoord")


def test_a_stop_is_clean_and_the_next_agent_delivers_the_spool(machine):
    machine("systemctl stop profcoord")
    wait_for(lambda: machine("ls /var/lib/profagent/"), "the spool")
    machine("systemctl stop profagent")
    for unit in ["profagent", "profcoord"]:
        assert (machine.show(unit, "ActiveState"), machine.show(unit, "Result")) == (
            "inactive",
            "success",
        )
    machine("systemctl start profagent profcoord")
    machine.wait_for_ticks(50)
    assert "that an earlier agent left" in machine("journalctl --unit=profagent")
    assert machine.status()["nodes"][0]["lost_batches"] == 0


def test_the_agent_may_take_native_stacks(machine):
    machine("echo PROFCOORD_NATIVE=perf >>/etc/profcoord/coordinator; systemctl restart profcoord")
    machine.wait_for_ticks(50)
    export = f"profctl flush; profctl export {RUN} --format raw"
    wait_for(lambda: "libc.so" in machine(export), "native frames")


def test_a_bad_setting_is_reported_and_not_retried(machine):
    machine("echo PROFCOORD_SPOOL_SIZE=much >>/etc/profcoord/agent; systemctl restart profagent")
    wait_for(lambda: machine.show("profagent", "ActiveState") == "failed", "its failure")
    assert machine.show("profagent", "ExecMainStatus") == "2"
    wait_for(lambda: "SPOOL_SIZE" in machine("journalctl --unit=profagent"), "its complaint")
