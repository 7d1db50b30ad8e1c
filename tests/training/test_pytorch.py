"""Steps, hangs and traces, against PyTorch and what is built on it."""

import json
import socket

import pytest

from support.runs import Run, profctl
from support.tools import CACHE, line_of, wait_for
from support.training import begin, hangs, start, steps, train

pytestmark = pytest.mark.full


def counts(run):
    return [(rank["steps"], rank["first_step"]) for rank in steps(run)["ranks"]]


@pytest.mark.parametrize("optimizer", ["AdamW", "SGD", "Muon"])
@pytest.mark.parametrize("accumulate", [1, 3])
def test_a_step_is_an_optimizer_s(lab, optimizer, accumulate):
    """Adam counts its steps, SGD changes a weight once in each, and Muon twice."""
    words = [f"optimizer={optimizer}", f"accumulate={accumulate}", "steps=40"]
    # Muon's bfloat16 is very slow on some CPUs and fast on others, so the loader sets the pace.
    words += ["width=40", "fault=data"] if optimizer == "Muon" else ["width=900"]
    ((count, first),) = counts(train(lab, *words))
    assert abs(count - 40) <= 1 and first <= 1


def test_steps_shorter_than_a_tick_are_counted(lab):
    run = train(lab, "width=4", "steps=3000")
    assert run.timers[0]["median"] < 0.005
    assert counts(run) == [(3000, 0)]


@pytest.mark.parametrize("optimizer", ["SGD", "Muon"])
def test_steps_that_all_pass_in_a_few_ticks_are_counted(lab, optimizer):
    assert counts(lab.profile(start(lab, "burst.py", optimizer))) == [(24, 0)]


def test_a_resumed_job_s_steps_have_its_own_numbers(lab):
    assert counts(train(lab, "width=1500", "steps=20", "first=7000")) == [(20, 7000)]


def test_a_sharded_model_has_steps_and_collectives(lab):
    run = train(lab, "ranks=2", "wrap=fsdp", "steps=40")
    assert counts(run) == [(40, 0), (40, 0)]
    assert all(rank["phase_seconds"]["collective"] for rank in steps(run)["ranks"])


@pytest.mark.parametrize(
    ("framework", "phases"),
    [
        ("trainer", ["forward", "backward", "checkpoint"]),
        ("accelerate", ["forward", "backward"]),
        ("lightning", ["forward", "backward"]),
        ("jax", ["compile"]),
    ],
)
def test_a_framework_s_steps_are_found(lab, framework, phases):
    run = lab.profile(start(lab, "frameworks.py", framework))
    (rank,) = steps(run)["ranks"]
    assert abs(rank["steps"] - 40) <= 1 and rank["first_step"] == 0
    assert all(rank["phase_seconds"][phase] for phase in phases), rank
    if framework == "jax":
        first = run.summary["findings"][0]
        assert "compiles update 5 times" in first["message"]
        assert first["line"] == line_of("training/frameworks.py", "jitted")
        assert rank["waiting_seconds"] > 0


def test_a_hang_is_told_while_it_lasts_though_its_cause_is_on_a_standby_node(lab):
    coordinator = lab.coordinator("--nodes", 1)
    for rank, node in enumerate(["near", "far"]):
        variables = {"RANK": rank, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": 1}
        job = start(lab, "loop.py", "ranks=2", "fault=spin", "width=100", env=variables)
        coordinator.agent(node, job.pid)
        coordinator.wait_for_targets(node)
    (hang,) = wait_for(lambda: hangs(coordinator), "the hang", 60)
    assert (hang["node"], hang["function"], hang["evidence"]["rank"]) == ("far", "poll", "1")
    assert "hang: the job has hung since" in coordinator.process.log()
    assert "hang: the job has hung" in coordinator.control("top", "--once").stdout
    assert coordinator.sampled() == {"near"}
    assert coordinator.run.report()["findings"][0]["function"] == "poll"
    coordinator.stop()
    assert coordinator.run.summary["findings"][0]["function"] == "poll"


def endless(lab, **variables):
    """PyTorch ends a trace from another thread. The pause lets it do so before the next step."""
    job = start(lab, "loop.py", "steps=1000000", "width=300", "pause=0.2", env=variables)
    coordinator = begin(lab, job)

    def top():
        return json.loads(coordinator.control("top", "--json").stdout)

    wait_for(lambda: top()["ranks"] and top()["ranks"][0]["last_step"] > 0, "steps in top")
    return coordinator


@pytest.mark.parametrize("length", [["--steps", 4, "--rank", 0], ["--duration", "300ms"]])
def test_a_running_job_is_traced(lab, length):
    coordinator = endless(lab, KINETO_USE_DAEMON=1)
    assert "traced 1 process" in coordinator.control("trace", *length).stderr
    rows = Run(coordinator.run.folder).rows("--by", "operator")
    assert rows["aten::addmm"]["self_seconds"] > 0
    if "--steps" in length:
        assert rows["aten::addmm"]["count"] == 2 * 4
    coordinator.stop()
    (process,) = {event["pid"] for event in coordinator.run.events("operator")}
    assert process in {event["pid"] for event in coordinator.run.events("step")}


def test_what_keeps_a_job_from_being_traced_is_said(lab):
    coordinator = endless(lab)
    assert "KINETO_USE_DAEMON=1" in coordinator.control("trace", status=1).stderr
    assert "no such process" in coordinator.control("trace", "--rank", 5, status=1).stderr
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as other:
        other.bind("\0dynolog\0")
        assert "is taken" in coordinator.control("trace", status=1).stderr


def test_a_tensor_s_data_counts_once_and_a_loss_holds_its_graph(lab):
    target = lab.target(CACHE / "training/bin/python", "heaps.py", "tensors")
    (heap,) = json.loads(profctl("heap", "--pid", target.pid, "--json").stdout)["processes"]
    mib = {row["path"]: row["bytes"] / (1 << 20) for row in heap["holders"]}
    assert mib["__main__.TENSOR"] == pytest.approx(40, abs=1) and mib.get("__main__.VIEWS", 0) < 1
    assert mib["__main__.LOSSES"] == pytest.approx(31, abs=2)
