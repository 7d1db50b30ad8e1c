"""What names a task in each framework, against the real one."""

import http.client
import os
import shutil
import socket
import sys

import pytest

from support import leaks
from support.clusters import EQUIPPED
from support.needs import need, need_program
from support.network import free_address
from support.processes import favour
from support.runs import Run, record
from support.tools import TARGETS, line_of, wait_for

pytestmark = pytest.mark.full
SERVICES = TARGETS / "services"
OPTIONS = ["--cpu-budget", 0]


def is_listening(address):
    host, port = address.split(":")
    with socket.socket() as caller:
        return caller.connect_ex((host, int(port))) == 0


def watching(lab, job):
    coordinator = lab.coordinator()
    favour(coordinator.agent("node", job.pid))
    coordinator.wait_for_ticks("node", 20)
    return coordinator


SERVERS = {
    "gunicorn": lambda app, address: ["gunicorn", "--bind", address, app],
    "gthread": lambda app, address: ["gunicorn", "--threads", 2, "--bind", address, app],
    "uwsgi": lambda app, address: ["pyuwsgi", "--master", "--http-socket", address, "-w", app],
    "uvicorn": lambda app, address: ["uvicorn", "--port", address.split(":")[1], app],
}


@pytest.mark.parametrize(
    ("server", "app"),
    [
        *[
            (s, f"{a}_shop:app")
            for s in ["gunicorn", "gthread", "uwsgi"]
            for a in ["flask", "django"]
        ],
        ("uvicorn", "django_shop:asgi_app"),
        ("uvicorn", "fastapi_shop:app"),
        ("uvicorn", "fastapi_shop:plain_app"),
    ],
)
def test_a_request_goes_by_its_route(lab, server, app):
    address = free_address()
    program, *words = SERVERS[server](app, address)
    job = lab.start(need_program("services", program), *words, env={"PYTHONPATH": SERVICES})
    wait_for(lambda: is_listening(address), "the server")
    connection = http.client.HTTPConnection(address, timeout=60)

    def get(path):
        connection.request("GET", path)
        assert b"found" in connection.getresponse().read()
        if server == "uwsgi":  # which closes it, and does not say so
            connection.close()

    get("/admin/stock")
    coordinator = watching(lab, job)
    connection.close()
    for path in [f"/orders/planted{n}" for n in range(9)] + ["/admin/stock"] * 5:
        get(path)
    coordinator.stop()
    order = "/orders/{number}" if "fastapi" in app else "/orders/<number>"
    assert coordinator.run.counts() == {order: 9, "/admin/stock": 5}
    assert not leaks.find(coordinator.run, "planted")
    if server.startswith("g"):
        roles = [process["role"] for process in coordinator.run.processes().values()]
        assert sorted(roles) == ["launcher", "worker"]
    if app == "fastapi_shop:app":
        first = coordinator.run.summary["findings"][0]
        assert (first["kind"], first["task"], first["function"]) == ("event-loop", order, "look_up")


@pytest.mark.parametrize("pool", ["prefork", "threads"])
def test_a_celery_task_has_its_name_and_id(lab, pool):
    address = free_address()
    redis = need(shutil.which("redis-server"), "redis-server")
    lab.start(redis, "--bind", "127.0.0.1", "--port", address.split(":")[1], "--save", "")
    wait_for(lambda: is_listening(address), "redis")
    variables = {"PYTHONPATH": SERVICES, "BROKER": f"redis://{address}/0"}
    words = ["-A", "billing", "worker", "--pool", pool, "-c", 2, "--loglevel", "info"]
    worker = lab.start(need_program("services", "celery"), *words, env=variables)
    wait_for(lambda: "ready." in worker.log(), "the worker")
    coordinator = watching(lab, worker)
    client = lab.start(need_program("services", "python"), SERVICES / "billing.py", env=variables)
    ids = client.stdout.read().split()
    coordinator.stop()
    run = coordinator.run
    assert run.counts() == {"billing.render": 12, "billing.send": 5}
    assert {row["task_key"].split("[")[1][:-1] for row in run.tasks()} == set(ids)
    assert not leaks.find(run, "planted")


def test_spark_s_tasks_have_their_stage_and_the_jvm_is_beside_them(lab, isolated):
    python = need_program("services", "python")
    variables = {**os.environ, "PYSPARK_PYTHON": str(python), "SPARK_LOCAL_IP": "127.0.0.1"}
    job = [python, SERVICES / "spark_job.py"]
    run = record(lab.folder / "run", *OPTIONS, "--", *job, env=variables, cwd=lab.folder)
    assert run.counts() == {"stage 0": 6, "stage 1": 4}
    assert set(run.tasks_of("slowly")) - {None} == {f"stage 0[{n}]" for n in range(6)}
    jvms = {pid for pid, process in run.processes().items() if process["role"] == "engine"}
    counters = [c for c in run.report()["counters"] if c["name"] == "cpu" and c.get("pid") in jvms]
    assert sum(cpu["mean"] * cpu["seconds"] for cpu in counters) > 1
    assert {process["job"] for process in run.processes().values()} == {"spark_job.py"}


def test_an_airflow_task_is_its_instance(lab, isolated):
    airflow = need_program("airflow", "airflow")
    (dags := lab.folder / "dags").mkdir()
    shutil.copy(SERVICES / "nightly_dag.py", dags)
    variables = {"AIRFLOW_HOME": str(lab.folder), "AIRFLOW__CORE__LOAD_EXAMPLES": "false"}
    assert lab.start(airflow, "db", "migrate", env=variables, stdout=sys.stderr).wait(120) == 0
    job = [airflow, "dags", "test", "nightly"]
    run = record(lab.folder / "run", *OPTIONS, "--", *job, env={**lab.environment, **variables})
    assert run.counts("--task", "nightly*") == {"nightly.extract": 1, "nightly.load": 1}
    assert all(row["task_key"].endswith(" try 1]") for row in run.tasks("--task", "nightly*"))


def run_ray(lab, library):
    python, run = need_program("services", "python"), Run(lab.folder / "run")
    job = lab.start(python, SERVICES / "ray_libraries.py", library, run.folder, env=EQUIPPED)
    printed = job.stdout.read()
    assert job.wait() == 0, job.log()
    return run, printed


def test_a_tune_trial_has_its_id(lab, cluster_lab):
    run, printed = run_ray(lab, "tune")
    trials = printed.split("ANSWER")[1].split()[:3]
    assert run.counts()["work"] == 3
    assert set(run.tasks_of("work")) - {None} == {f"work[{trial}]" for trial in trials}
    assert run.rows("--by", "label:ray.trial").keys() >= set(trials)


def test_train_s_workers_have_their_ranks(lab, cluster_lab):
    run, _ = run_ray(lab, "train")
    assert run.counts()["work"] == 2 and run.rows("--by", "rank").keys() == {"0", "1", "[no rank]"}
    assert run.samples("work", "--rank", 1) == pytest.approx(run.samples("work") / 2, rel=0.3)


def test_serve_s_requests_have_their_deployment(lab, cluster_lab):
    run, _ = run_ray(lab, "serve")
    assert run.counts()["Ranker /rank"] == 8
    assert any(finding["kind"] == "event-loop" for finding in run.summary["findings"])


@pytest.mark.parametrize("kind", ["joblib", "joblib-threads"])
def test_a_call_of_joblib_is_named_after_its_function(lab, kind):
    job = [need_program("services", "python"), TARGETS / "pools.py", kind]
    assert record(lab.folder / "run", *OPTIONS, "--", *job).counts() == {"resize": 8, "upload": 3}


def test_a_notebook_s_code_has_its_cell_line_and_text(lab, cluster_lab):
    job = [need_program("services", "python"), SERVICES / "notebook.py"]
    run = record(lab.folder / "run", *OPTIONS, "--", *job, env=lab.environment, cwd=lab.folder)
    rows = run.report("--by", "line", "--state", "sleep")["rows"]
    lines = {(row["name"], row.get("file"), row.get("line")) for row in rows}
    assert lines >= {("there", "Cell In[2]", 3), ("here", "Cell In[3]", 2)}
    assert "texts" in leaks.find(run, "far away") and "texts" in leaks.find(run, "near by")
    assert not any(finding["kind"] == "event-loop" for finding in run.summary["findings"])


@pytest.mark.parametrize("launcher", ["spawn", "kubeflow"])
def test_ranks_are_told_from_their_launcher_and_loaders(lab, isolated, launcher):
    """Under Kubeflow the launcher has a RANK, which its ranks must not take."""
    variables = {**os.environ, "GLOO_SOCKET_IFNAME": "lo"}
    job = [need_program("jobs", "python"), SERVICES / "spawned_ranks.py"]
    if launcher == "kubeflow":
        variables.update(RANK="0", WORLD_SIZE="1")
        job[1:1] = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    run = record(lab.folder / "run", *OPTIONS, "--", *job, env=variables, cwd=lab.folder)
    found = sorted((p["role"], p.get("rank")) for p in run.processes().values() if p["sampled"])
    loaders = [("loader", None)] * 2
    assert found == [("launcher", None), *loaders, ("rank", "0"), ("rank", "1")]
    assert {process["job"] for process in run.processes().values()} == {"spawned_ranks.py"}
    (slow,) = (finding for finding in run.summary["findings"] if finding["kind"] == "straggler")
    assert slow["evidence"]["rank"] == "1"
    assert slow["line"] == line_of("services/spawned_ranks.py", "sleep")
    assert run.rows("--by", "wait", "--rank", 0)["collective"]["self_seconds"] > 1
