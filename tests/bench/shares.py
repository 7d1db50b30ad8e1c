"""Shares, delays and error rates under real scheduling. They need an idle machine with two cores.

usage: tests/bench/run.sh shares [PYTEST ARGUMENT...]
"""

import ctypes
import json
import os
import signal
import sys
import time

import pytest

from support.clocks import bound, record_three_wrong_nodes
from support.discovery import ask, first_seen, sampled
from support.gpus import Driver
from support.needs import need_python
from support.runs import Run, profctl, share
from support.tools import TARGETS, compile_c, line_of, pinned, wait_for

pytestmark = pytest.mark.every_layout


def test_four_threads_that_fight_for_the_gil(lab, python, version, figure):
    run = Run(lab.folder / "run")
    job = [python, TARGETS / "acts.py", "fight", 6]
    truth = json.loads(profctl("record", "--out", run.folder, "--rate", 500, "--", *job).stdout)
    waits = {name: share(row, "gil-wait") for name, row in run.threads().items() if name in truth}
    if version.endswith("t"):
        figure("the longest wait", max(waits.values()), high=0)
        return
    figure.near("the mean wait", sum(waits.values()) / 4, 0.75, by=0.03)
    for name, own_account in truth.items():
        figure.near(f"the wait of {name}", waits[name], own_account, by=0.03)


def test_threads_that_share_a_core(lab, act, figure):
    native = lab.watch(job := act("states"), 1).threads()["native"]
    figure("CPU seconds of a thread in native code", native["cpu_seconds"], low=0.2)
    lab.kill(job)
    rivals = [act("busy", prefix=pinned(0)) for _ in range(3)]
    row = lab.watch(rivals[0], 1.5).threads()["MainThread"]
    figure.near("on a CPU", row["cpu_seconds"] / row["self_seconds"], 1 / 3, by=0.12)
    figure.near("starved", row["starved_seconds"] / row["self_seconds"], 2 / 3, by=0.15)


def ask_share(target):
    target.send_signal(signal.SIGUSR1)
    return float(target.stdout.readline())


def test_bursts_between_sleeps(lab, act, python, figure):
    target = act("bursts", python=python, prefix=pinned(0))
    # A host may put two virtual cores that mostly sleep on one real core, where each burst would
    # keep the agent from looking. Work of the lowest priority keeps them awake, and so apart.
    for core in (0, 1):
        act("busy", prefix=["chrt", "--idle", "0", *pinned(core)])
    ask_share(target)
    run = lab.watch(target, 5, "--rate", 2000, prefix=pinned(1))
    truth = ask_share(target)
    figure.near("their share", run.samples("spin") / run.summary["samples"], truth, by=0.02)


@pytest.mark.parametrize("sleep_seconds", [0.0002, 0.001])
def test_bursts_of_coroutines_with_nothing_pinned(lab, act, python, sleep_seconds, figure):
    target = act("bursts", "race", 0.0002, sleep_seconds, python=python)
    ask_share(target)
    run = lab.watch(target, 5, "--rate", 1000)
    truth = ask_share(target)
    figure.near("their share", run.samples("race") / run.summary["samples"], truth, by=0.02)
    figure("torn", run.samples("[torn read]") / run.summary["samples"], high=0.02)


def test_a_thread_that_is_read_from_its_own_core(lab, act, figure):
    run = lab.watch(act("racing", prefix=pinned(0)), 10, "--rate", 100)
    row = run.threads()["MainThread"]
    figure("torn", run.samples("[torn read]") / run.summary["samples"], high=0.02)
    figure("its wait for the core", row["starved_seconds"] / row["self_seconds"], high=0.01)


def hold_main_thread(process, seconds):
    """A signal would stop the others too."""
    ptrace, seize, interrupt, detach = ctypes.CDLL(None).ptrace, 0x4206, 0x4207, 17
    assert ptrace(seize, process.pid, None, None) == ptrace(interrupt, process.pid, None, None) == 0
    os.waitpid(process.pid, 0)
    time.sleep(seconds)
    assert ptrace(detach, process.pid, None, None) == 0


@pytest.mark.parametrize(("release", "work"), [("3.9", "copying"), ("3.14t", "racing")])
def test_late_ticks_of_a_thread_that_is_read_from_its_own_core(lab, act, release, work, figure):
    job = act(work, python=need_python(release), prefix=pinned(0))
    coordinator = lab.coordinator("--rate", 1000)
    agent = coordinator.agent("node", job.pid)
    coordinator.wait_for_targets("node")
    for _ in range(1000):
        hold_main_thread(agent, 0.002)
        time.sleep(0.002)
    coordinator.stop()
    run = coordinator.run
    figure("torn", run.samples("[torn read]") / run.summary["samples"], high=0.02)


def test_work_with_the_period_of_the_tick(lab, act, figure):
    run = lab.watch(act("metronome", 0.001, prefix=pinned(0)), 8, "--rate", 1000, prefix=pinned(1))
    figure.near("its share", run.samples("first_part") / run.summary["samples"], 0.3, by=0.02)


def test_asyncio_tasks(lab, act, python, figure):
    run = lab.watch(act("tasks", python=python), 1.5, "--rate", 1000)
    light, heavy = (run.rows("--by", "task")[name]["self_seconds"] for name in ["light", "heavy"])
    figure("with a task", (light + heavy) / run.report()["seconds"], low=0.9)
    figure.near("the heavy one", heavy / (light + heavy), 0.75, by=0.1)


def test_code_that_lives_for_a_millisecond(lab, python, figure):
    run = lab.watch(lab.target(python, "restless.py", "code"), 1, "--rate", 500)
    made = [(f[-1].name, count) for f, count in run.stacks() if f[-1].name.startswith("made_")]
    samples = sum(count for _, count in made)
    figure("samples", samples, low=100)
    figure("names for each sample", len({name for name, _ in made}) / samples, low=0.5)


@pytest.mark.parametrize("release", ["3.9", "3.14"])
def test_a_quick_deep_recursion(lab, act, release, figure):
    job = act("copying", python=need_python(release), prefix=pinned(0))
    run = lab.watch(job, 2, "--rate", 500, prefix=pinned(1))
    placed = run.samples("copy_one_way") + run.samples("copy_another_way")
    figure("with their outer callers", placed / run.summary["samples"], low=0.8)


def test_native_calls_of_microseconds(lab, python, figure):
    compile_c(python, "chain.c", lab.folder / "chain.so", "-shared", "-fPIC")
    job = lab.target(python, "natives.py", "alternating", 5000, prefix=pinned(0))
    run = lab.watch(job, 3, "--native", "--rate", 2000, prefix=pinned(1))
    lines = {line_of("natives.py", side): side for side in ["left", "right"]}
    joined = [(f[-2], f[-1].name, n) for f, n in run.stacks() if f[-1].name in lines.values()]
    wrong = [n for c, side, n in joined if not c.name.endswith(side) and lines.get(c.line) != side]
    figure("joined", sum(count for *_, count in joined), low=31)
    figure("joined wrongly", sum(wrong), high=0)
    (node,) = run.summary["nodes"]
    figure("left apart", node["native_misses"] / node["native_reads"], low=0.1)
    assert "did not fit" in str(run.summary["findings"])


@pytest.mark.parametrize("costly", [["abyss"], ["churning_crowd", 3000]], ids=lambda act: act[0])
def test_a_target_that_is_costly_to_read(lab, act, costly, figure):
    """With the default budget. In a tick that the other loses, its last stack is repeated."""
    other, heavy = act("restless", prefix=pinned(1)), act(*costly, prefix=pinned(0))
    coordinator = lab.coordinator("--cpu-budget", 5, prefix=pinned(1))
    coordinator.agent("node", other.pid, heavy.pid, prefix=pinned(1))
    coordinator.wait_for_ticks("node", 2500)
    coordinator.stop()
    events = json.loads(coordinator.run.export("chrome", "--pid", other.pid))["traceEvents"]
    changes = {event["ts"] / 1e6 for event in events if event["ph"] in "BE"}
    in_window = sum(4 <= change < 24 for change in changes)
    figure("the other's lost ticks", 1 - in_window / 2000, low=-0.001, high=0.02)


def test_forks_that_live_for_50_ms(lab, figure):
    job = lab.target(sys.executable, "offspring.py", "brief")
    seconds = 0
    for number in range(4):
        rows = lab.profile(job, out=f"run{number}").rows("--state", "all")
        seconds += rows["brief_work"]["self_seconds"]
    figure("the share of their time that is seen", seconds / (4 * 10 * 0.05), low=0.9)


@pytest.mark.parametrize("fault", ["lost", "hung"])
def test_ticks_beside_a_failing_gpu_driver(lab, act, fault, figure):
    driver, job, coordinator = Driver(lab), act("busy"), lab.coordinator()
    driver.act(f"process {job.pid} 300 50")
    coordinator.agent("node", job.pid)
    coordinator.wait_for_ticks("node", 50)
    driver.act(fault)
    coordinator.wait_for_ticks("node", 300)
    node = coordinator.nodes()["node"]
    figure("late", node["late_ticks"] / node["ticks"], high=0.2)


def test_finding_new_children(lab, figure):
    launcher, coordinator = lab.target(sys.executable, "launcher.py"), lab.coordinator()
    coordinator.agent("node", launcher.pid)
    coordinator.wait_for_ticks("node", 1)
    births = {}
    for _ in range(5):
        pid, births[pid] = ask(launcher, "run idle")
        wait_for(lambda pid=pid: pid in sampled(coordinator), "the child")
    coordinator.stop()
    delays = sorted(first_seen(coordinator.run, pid) - born for pid, born in births.items())
    figure("the median delay in seconds", delays[2], high=0.25)


def test_finding_a_worker_that_turns_busy(lab, act, figure):
    workers, coordinator = [act("on_demand") for _ in range(6)], lab.coordinator("--max-targets", 2)
    coordinator.agent("node", *(worker.pid for worker in workers))
    coordinator.wait_for_ticks("node", 1)
    outsider = [worker for worker in workers if worker.pid not in sampled(coordinator)][-1]
    print(file=outsider.stdin, flush=True)
    turned_busy = float(outsider.stdout.readline())
    wait_for(lambda: outsider.pid in sampled(coordinator), "the busy worker")
    coordinator.stop()
    delay = first_seen(coordinator.run, outsider.pid, "spin") - turned_busy
    figure("the delay in seconds", delay, high=0.5)


def test_clocks(lab, act, address, figure):
    run, worst = record_three_wrong_nodes(lab, act, address, seconds=12)
    for name, error in worst.items():
        figure(f"{name} is off, in ms", 1000 * error, high=min(0.5, 1000 * bound(run, name)))


def test_memory_of_tasks_that_overlap(lab, cluster_lab, figure):
    run = lab.profile(lab.target(sys.executable, "dask_tasks.py", "memory", "processes"))
    rows = {row["task_key"]: row for row in run.tasks()}
    assert len(rows) == 8
    for take in ["take_array", "take_objects"]:
        figure.near(f"MiB added by {take}", rows[take]["added_memory_mb"], 200, by=20)
        assert rows[take]["overlapping_tasks"] == 3
        lines = run.report("--by", "line", "--metric", "memory", "--task", take)["rows"]
        at_line = [
            r["total_growth_bytes"] for r in lines if r.get("line") == line_of("hungry.py", take)
        ]
        figure.near("of them at its line", max(at_line) >> 20, 200, by=30)
    others = {key: row for key, row in rows.items() if not key.startswith("take_")}
    figure("the most by a neighbour", max(r["added_memory_mb"] for r in others.values()), high=5)
    assert all((r["cpu_seconds"] < 0.1) == key.startswith("sleeper") for key, r in others.items())
    # The process's, as in dask-memusage.
    ranges = [row["max_memory_mb"] - row["min_memory_mb"] for row in rows.values()]
    figure("the least range of a task's process", min(ranges), low=170)


def test_bursts_on_the_agents_core(lab, act, figure):
    target = act("bursts", prefix=pinned(0))
    ask_share(target)
    run = lab.watch(target, 8, "--rate", 500, prefix=pinned(0))
    truth = ask_share(target)
    figure.near("their share", run.samples("spin") / run.summary["samples"], truth, by=0.02)
