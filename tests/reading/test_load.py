"""profcoord.load(), against what profctl's other readers say of the same run."""

import os
import shutil
import sys
from collections import Counter

import pytest

import profcoord
from profcoord import _tables
from support.processes import Lab
from support.tools import BIN, FIXTURES

approx = pytest.approx
NODES = ["gpu-*", "gpu-/ü =1"]
STEP = ["step", "train", "--run-id", "1", "--task-id", "2"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("load")) as lab:
        coordinator = lab.coordinator()
        coordinator.agent(NODES[0], lab.target(sys.executable, "mix.py", "1 parse=600", *STEP).pid)
        coordinator.agent(NODES[1], lab.target(sys.executable, "awkward.py").pid)
        for node in NODES:
            coordinator.wait_for_ticks(node, 50)
        coordinator.stop()
    return coordinator.run


@pytest.fixture(autouse=True)
def programs(monkeypatch):
    monkeypatch.setenv("PATH", f"{BIN}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(_tables, "BATCH_BYTES", 100)


def test_samples_come_in_batches_and_agree_with_the_export(run):
    reader = profcoord.load(run.folder).samples()
    batches = list(reader)
    assert len(batches) > 1 and all(batch.schema == reader.schema for batch in batches)
    ours, theirs = Counter(), Counter()
    for row in (row for batch in batches for row in batch.to_pylist()):
        ours[row["stack"].count(" (")] += 100 * row["seconds"]
    for line in run.export("raw").split("\n")[:-1]:
        theirs[line.count(" (")] += int(line.rsplit(" ", 1)[1])
    assert ours == approx(theirs, abs=1)

    start = round(max(node["covered"][0][0] for node in run.summary["nodes"]) + 0.2, 3)
    frame = profcoord.load(run.folder, task="train", start=start).samples().read_pandas()
    assert frame.groupby("function").seconds.sum()["parse"] == approx(
        run.rows("--task", "train", "--from", start)["parse"]["self_seconds"], abs=0.001
    )
    assert set(frame.task) == {"1/train/2"} and frame.start.min() == approx(start, abs=0.02)


def test_tasks_and_counters(run):
    loaded = profcoord.load(run.folder)
    (task,), (row,) = loaded.tasks().read_all().to_pylist(), run.tasks()
    assert (task["task"], task["task_group"], task["gpu_seconds"]) == ("1/train/2", "train", None)
    assert task["max_memory_bytes"] / 2**20 == approx(row["max_memory_mb"], abs=0.01)
    assert task["seconds"] == approx(row["duration_seconds"], abs=1e-5)
    counters = loaded.counters().read_pandas()
    memory = counters[(counters.name == "memory") & (counters.pid == task["pid"])]
    assert memory.value.max() == task["max_memory_bytes"]
    assert counters[(counters.name == "cpu") & counters.pid.isna()].limit.max() == os.cpu_count()


@pytest.mark.full
def test_parquet_opens_in_pandas_duckdb_and_dask(run, tmp_path):
    import dask.dataframe  # here, since every worker imports this file
    import duckdb
    import pandas

    loaded = profcoord.load(run.folder)
    loaded.to_parquet(tmp_path)
    expected = approx(
        {n: row["self_seconds"] for n, row in run.rows("--by", "node", "--state", "all").items()},
        abs=0.001,
    )
    samples = tmp_path / "samples"
    assert len(list(samples.glob("node=*/*"))) == 2
    assert (
        pandas.read_parquet(samples).groupby("node", observed=True).seconds.sum().to_dict()
        == expected
    )
    assert (
        dict(
            duckdb.sql(
                f"SELECT node, sum(seconds) FROM '{samples}/*/*.parquet' GROUP BY 1"
            ).fetchall()
        )
        == expected
    )
    frame = dask.dataframe.read_parquet(samples)
    assert frame.groupby("node", observed=True).seconds.sum().compute().to_dict() == expected
    assert len(pandas.read_parquet(tmp_path / "tasks")) == 1
    with pytest.raises(FileExistsError):
        loaded.to_parquet(tmp_path)


def test_trouble_is_raised_with_its_cause(run, tmp_path, monkeypatch):
    assert profcoord.load(run.folder, task="none").samples().read_all().num_rows == 0
    with pytest.raises(FileNotFoundError):
        profcoord.load(tmp_path / "nowhere")
    with pytest.raises(profcoord.Error, match="has no node 'z'"):
        profcoord.load(run.folder, node="z").tasks().read_all()
    with pytest.raises(profcoord.Error, match="has no node 'z'"):
        profcoord.load(run.folder, node="z").report()
    whole = shutil.copy(FIXTURES / "format-1/recording.sqlite", tmp_path)
    os.truncate(whole, os.path.getsize(whole) - 4096)
    with pytest.warns(UserWarning, match="damaged"):
        profcoord.load(tmp_path).samples().read_all()
    monkeypatch.setenv("PATH", "")
    with pytest.raises(profcoord.Error, match="no profctl"):
        profcoord.load(run.folder).nodes()
