"""The Python package's spans."""

import signal
import sys
from collections import defaultdict

import pytest

from support.tools import ROOT


@pytest.fixture
def writer(lab):
    environment = {"PYTHONPATH": ROOT / "python"}
    return lambda act, python=sys.executable: lab.target(
        python, "spanning.py", act, env=environment
    )


def end_of(event):
    return event["ts"] + event["dur"]


def test_spans_of_every_kind(lab, writer, python):
    run = lab.profile(writer("kinds", python))
    spans = defaultdict(list)
    for event in run.events("span"):
        spans[event["name"]].append(event)
    (outer,), (inner,), (failing,) = spans["decorated"], spans["inner"], spans["failing"]
    assert outer["tid"] == inner["tid"] and outer["ts"] < inner["ts"] < end_of(inner) < end_of(
        outer
    )
    assert inner["args"] == {"size": "3", "text": 'ü "=\n'} and inner["dur"] > 99_000
    assert failing["args"] == {"long": "x" * 500, "error": "KeyError"}
    assert spans["generator"][0]["dur"] > 39_000
    first, second = spans["coroutine"]
    assert first["tid"] != second["tid"] or end_of(second) < end_of(first)
    assert [event["args"]["number"] for event in spans["child"]] == ["0", "1", "2"]
    assert len({event["pid"] for event in [outer, *spans["child"]]}) == 4

    sampled = next(event for event in run.events("python") if event["name"] == "function")
    assert sampled["ts"] == pytest.approx(outer["ts"], abs=50_000)


def test_eight_threads_lose_and_corrupt_nothing(lab, writer, python):
    run = lab.profile(writer("threads", python))
    numbers = defaultdict(list)
    for event in run.events("span"):
        thread, number = event["name"][-1], int(event["args"]["number"])
        assert event["args"]["pad"] == thread * (number % 150)
        numbers[thread].append(number)
    assert numbers == {str(thread): list(range(5000)) for thread in range(8)}
    assert run.summary["nodes"][0]["dropped_events"] == 0


@pytest.mark.full
def test_a_full_buffer_counts_its_drops(lab, writer):
    coordinator, job = lab.coordinator(), writer("flood")
    agent = coordinator.agent("node", job.pid)
    coordinator.wait_for_ticks("node", 1)
    agent.send_signal(signal.SIGSTOP)
    print(file=job.stdin, flush=True)
    job.stdout.readline()
    agent.send_signal(signal.SIGCONT)
    assert "dropped 34464 of 100000 spans" in coordinator.stop().stderr
    assert len(coordinator.run.events("span")) == 65536


def test_a_span_needs_no_agent_and_no_system_call(writer):
    assert writer("without_system_calls").communicate("\n")[0] == "survived\n"
