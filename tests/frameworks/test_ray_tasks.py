"""Ray's tasks, from the stacks and from its dashboard."""

import json
import sys
from collections import Counter

import pytest

from support.servers import certify, serving
from support.tools import TARGETS


def assert_owner(run, function, task):
    """The title is read a moment after the stack, so a task's last sample may miss it."""
    counts = run.tasks_of(function)
    assert counts.pop(task) >= 10 and set(counts) <= {None} and counts[None] <= 4, counts


def check_samples(run):
    for function, task in [
        ("repeated", "repeated"),
        ("in_child", "parent"),
        ("step", "Plain.step"),
        ("stream", "Plain.stream"),
        ("left", "Threaded.left"),
        ("right", "Threaded.right"),
        ("early", "Waiting.early"),
        ("late", "Waiting.late"),
    ]:
        assert_owner(run, function, task)
    assert set(run.tasks_of("renamed")) - {None} == {"my name", "nested"}
    assert {event["name"] for event in run.events("ray.call")} >= {"ray.get", "ray.put", "ray.wait"}


def check_events(run):
    tasks = {event["name"]: event for event in run.events("ray.task")}
    submissions = {event["bind_id"]: event for event in run.events("ray.submission")}
    assert submissions[tasks["nested"]["bind_id"]]["pid"] == tasks["parent"]["pid"]
    first_call = min(run.events("ray.call"), key=lambda event: event["ts"])
    assert submissions[tasks["parent"]["bind_id"]]["pid"] == first_call["pid"]
    assert float(tasks["repeated"]["args"]["queued_seconds"]) >= 0
    assert any(name.endswith("Plain.__init__") for name in tasks)
    phases = {event["name"] for event in run.events("ray.phase")}
    assert phases == {"deserialize arguments", "execute", "store outputs"}
    errors = [e["args"]["error"] for e in run.events("ray.task") if e["name"] == "doomed"]
    assert any("ValueError: planted" in error for error in errors)

    (sampled,) = [event for event in run.events("task") if event["name"] == "my name"]
    assert sampled["ts"] == pytest.approx(tasks["my name"]["ts"], abs=100_000)


def test_tasks_of_every_kind(lab, cluster_lab):
    job = lab.target(sys.executable, "ray_tasks.py", "kinds")
    run = lab.profile(job)
    check_samples(run)
    check_events(run)
    pid, labels = json.loads(job.answer)
    actor = run.processes()[pid]
    assert (actor["role"], actor["title"]) == ("ray-actor", "ray::Plain")
    assert actor["labels"] == {f"ray.{key}": value for key, value in labels.items()}

    rows = run.tasks()
    repeats = [row for row in rows if row["task_key"] == "repeated"]
    assert len(repeats) == 4 and all(row["cpu_seconds"] > 0.02 for row in repeats), repeats
    assert all(row["cpu_seconds"] < row["duration_seconds"] + 0.03 for row in repeats), repeats
    (greedy,) = [row for row in rows if row["task_key"] == "greedy"]
    assert greedy["added_memory_mb"] == pytest.approx(100, rel=0.1)
    (death,) = [f["message"] for f in run.summary["findings"] if f["kind"] == "death"]
    assert "in task doomed" in death
    assert run.report()["findings"] == run.summary["findings"]
    assert (
        lab.environment["RAY_AUTH_TOKEN"].encode()
        not in (run.folder / "recording.sqlite").read_bytes()
    )


@pytest.mark.full
def test_without_a_dashboard_the_samples_still_have_their_tasks(lab, cluster_lab):
    run = lab.profile(lab.target(sys.executable, "ray_tasks.py", "alone"))
    assert [(row["task_key"], row["source"]) for row in run.tasks()] == 2 * [("renamed", "sampled")]
    assert not any("dashboard" in finding["message"] for finding in run.summary["findings"])


@pytest.mark.full
def test_a_method_that_blocks_before_its_worker_is_known_as_an_actor_has_its_task(lab, cluster_lab):
    run = lab.profile(lab.target(sys.executable, "ray_tasks.py", "sudden"))
    assert_owner(run, "left", "Threaded.left")


@pytest.mark.full
def test_ray_data_names_its_operators(lab, cluster_lab):
    run = lab.profile(lab.target(sys.executable, "ray_tasks.py", "data"))
    assert_owner(run, "clean", "MapBatches(clean)")
    assert all("MapBatches(Model)" in task for task in run.tasks_of("predict") if task)
    assert run.samples("data.<locals>.predict", "--label", "ray.operator=MapBatches(Model)") > 40
    actors = {p["title"] for p in run.processes().values() if p["role"] == "ray-actor"}
    assert actors == {"ray::MapWorker(MapBatches(Model))"}


@pytest.mark.full
def test_of_20000_tasks_each_is_read_or_counted(lab, cluster_lab):
    job = lab.start(sys.executable, TARGETS / "ray_tasks.py", "many")
    address = job.stdout.readline().strip()
    run = lab.profile(job, "--ray-dashboard", f"http://{address}/#/overview")
    names = Counter(event["name"] for event in run.events("ray.task"))
    summary = run.summary
    assert names["first"] == 8000 and names["empty"] >= 10_000
    assert summary["ray_tasks"] + summary["ray_tasks_withheld"] == pytest.approx(20_000, abs=1)
    assert any(str(summary["ray_tasks_withheld"]) in f["message"] for f in summary["findings"])
    assert any(event["name"] == "ray.submit" for event in run.events("ray.call"))

    stranger = lab.coordinator(
        "--ray-dashboard", address, out="stranger", env={"RAY_AUTH_TOKEN": "not-the-token"}
    )
    assert "wants the cluster's token" in stranger.stop().stderr


def test_a_dashboard_may_have_https_and_its_tasks_lose_their_secrets(lab):
    task = {"task_id": "1", "name": "get pg://bob:planted@db", "state": "FAILED"}
    task.update(error_type="WORKER_DIED", error_message="token=planted")
    reply = json.dumps({"data": {"result": {"total": 1, "result": [task]}}}).encode()
    with serving(lambda _: (200, {}, reply), context=certify(lab.folder)) as url:
        coordinator = lab.coordinator("--ray-dashboard", url, env={"REQUESTS_CA_BUNDLE": "a.pem"})
        coordinator.stop()
    found = coordinator.run.query("SELECT name, error FROM ray_tasks")
    assert found == [("get pg://***@db", "WORKER_DIED: token=***")]
