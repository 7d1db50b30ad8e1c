"""A service's store over simulated hours and days, with jobs and nodes that come and go."""

import json
import shutil
import subprocess

import pytest

from support.needs import need_isolation
from support.runs import Run, generate_service, profctl

pytestmark = pytest.mark.full
approx = pytest.approx
WORKERS = 16


def jobs_of(run):
    return json.loads(profctl("jobs", run.folder, "--json").stdout)["jobs"]


def check_job(run, job, nodes):
    report = run.report("--job", job["name"])
    minutes = round((job["to_seconds"] - job["from_seconds"]) / 60)
    # A job whose nodes vanish ends a minute later.
    assert report["seconds"] / (60 * WORKERS * nodes) in (approx(minutes), approx(minutes - 1))
    assert {row["name"].split("_")[1] for row in report["rows"] if "_" in row["name"]} == {
        str(job["id"])
    }
    return " ".join(finding["message"] for finding in report["findings"])


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Two groups of nodes. Detail lasts 10 minutes, but for that around minute 100."""
    return generate_service(tmp_path_factory.mktemp("store") / "run", 11, 4, 1, 99, 10, 1000, 100)[
        0
    ]


def test_each_job_keeps_its_own_sums_after_its_detail_has_gone(store):
    jobs = jobs_of(store)
    assert len(jobs) > 3 and sum(job["running"] for job in jobs) == 2
    for job in jobs:
        ((nodes,),) = store.query(
            "SELECT count(DISTINCT node) FROM job_members WHERE job = ?", job["id"]
        )
        assert "only sums are kept" in check_job(store, job, nodes) or job["running"]


def test_a_time_has_its_share_and_a_pinned_one_its_detail(store):
    def has_detail(start):
        return bool(
            profctl("rows", store.folder, "--from", f"{start}m", "--to", f"{start + 1}m").stdout
        )

    assert store.report()["seconds"] == approx(3600 * WORKERS * 11)
    assert store.report("--from", "0")["seconds"] == approx(4 * 3600 * WORKERS * 11)
    assert store.report("--from", "30m", "--to", "31m")["seconds"] == approx(60 * WORKERS * 11)
    assert [has_detail(minute) for minute in [30, 98, 102, 150, 235]] == [
        False,
        True,
        True,
        False,
        True,
    ]
    refusal = profctl("cut", store.folder, "--from", "0", "--out", store.folder / "x", status=1)
    assert "only sums" in refusal.stderr


def test_a_cut_of_several_minutes_has_each_sample_once(store, tmp_path):
    times = ["--from", "98m30s", "--to", "101m10s", "--node", "node1*"]
    profctl("cut", store.folder, *times, "--out", tmp_path / "cut")
    whole, cut = store.report(*times), Run(tmp_path / "cut").report()
    assert [(row["name"], row["total_seconds"]) for row in cut["rows"]] == [
        (row["name"], approx(row["total_seconds"])) for row in whole["rows"]
    ]


def test_an_old_loss_is_reported_only_for_its_time(store):
    store.query("UPDATE run SET length_ns = length_ns / 4")
    store.query(
        "UPDATE agents SET lost_batches = 5, lost_ns = 5e9 WHERE id = (SELECT min(id) FROM agents)"
    )
    store.query("UPDATE run SET length_ns = length_ns * 4")
    for times, is_told in [(["--from", "50m", "--to", "70m"], True), (["--from", "70m"], False)]:
        assert ("dropped 5.0 s" in json.dumps(store.report(*times)["findings"])) == is_told


@pytest.mark.parametrize(
    ("hours", "changes", "keep_hours", "size_mb"), [(42, 1, 4, 1000), (16, 300, 999, 2)]
)
def test_nothing_grows_past_its_time_or_size(tmp_path, hours, changes, keep_hours, size_mb):
    run, tenths = generate_service(tmp_path / "run", 4, hours, changes, keep_hours, 60, size_mb)
    sizes = [size for _, size, _ in tenths]
    assert max(sizes[5:]) <= min(1.15 * max(sizes[:5]), size_mb * 1e6)
    ((forgotten,),) = run.query("SELECT forgotten_ns / 1e9 FROM run")
    jobs = jobs_of(run)
    assert 3600 < forgotten < (hours - 3) * 3600 and jobs[0]["to_seconds"] >= forgotten
    for table, most in [("nodes", 4), ("agents", 4), ("processes", 64), ("job_members", 64)]:
        assert run.query(f"SELECT count(*) FROM {table}")[0][0] <= most * (len(jobs) + 1)
    check_job(run, next(job for job in jobs if job["from_seconds"] > forgotten + 120), 4)


def test_a_small_disk_is_not_filled(tmp_path):
    need_isolation()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24m", "none", tmp_path], check=True)
    try:
        run, _ = generate_service(tmp_path / "run", 4, 3, 2000, 999, 999, 1000)
        assert shutil.disk_usage(tmp_path).free > 0
        assert run.report("--from", "-5m")["seconds"] == approx(300 * WORKERS * 4, rel=0.01)
        assert "only sums" in profctl("report", run.folder, "--from", "0").stdout
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)
