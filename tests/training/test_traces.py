"""Importing PyTorch's traces. These are made up in its format, since CI has no GPU."""

import gzip
import json

import pytest

from support.gpus import Driver
from support.runs import Run, profctl
from support.training import steps

BASE_NS = 1_790_000_000_000_000_000
approx = pytest.approx


def event(category, name, start_us, length_us, pid=40, tid=40, **arguments):
    fields = {"cat": category, "name": name, "ts": start_us, "dur": length_us, "args": arguments}
    return {"ph": "X", "pid": pid, "tid": tid, **fields}


def launch(name, number, launched_us, start_us, length_us, **host):
    return [
        event("kernel", name, start_us, length_us, 0, 7, correlation=number, device=0),
        event("cuda_runtime", "cudaLaunchKernel", launched_us, 2, correlation=number, **host),
    ]


EVENTS = [
    {"ph": "M", "name": "process_name", "pid": "Spans", "args": {"name": 'a "}]" in text'}},
    event("user_annotation", "ProfilerStep#12", 0, 1000),
    event("python_function", "train.py(8): forward", 5, 300),
    event("python_function", "torch/nn/modules/linear.py(120): forward", 8, 250),
    event("cpu_op", "aten::linear", 10, 200),
    event("cpu_op", "aten::addmm", 20, 150),
    *launch("gemm", 1, 30, 100, 100.25),
    *launch("gemm", 2, 40, 200.25, 99.75),
    event("cpu_op", "aten::nonzero", 310, 290),
    *launch("ncclDevKernel_AllReduce", 3, 590, 600, 300),
    event("gpu_memcpy", "Memcpy DtoH", 800, 200, 0, 9, correlation=4, device=0),
]


def write(path, events=EVENTS, rank=3, base_ns=BASE_NS):
    fields = {
        "distributedInfo": {"rank": rank},
        "traceEvents": events,
        "baseTimeNanoseconds": base_ns,
    }
    text = json.dumps(fields, indent=1).replace("\n", "\r\n").encode()
    path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)
    return path


def merge(lab, *parts, **options):
    result = profctl("merge", *parts, "--out", lab.folder / "merged", **options)
    return result.stderr if options else Run(lab.folder / "merged")


@pytest.mark.parametrize("name", ["trace.json", "trace.json.gz"])
def test_kernels_and_operators_are_ranked(lab, name):
    run = merge(lab, write(lab.folder / name))
    kernels, operators = run.rows("--by", "kernel"), run.rows("--by", "operator")
    assert {name: (k["count"], k["self_gpu_seconds"]) for name, k in kernels.items()} == {
        "ncclDevKernel_AllReduce": (1, approx(300e-6)),
        "gemm": (2, approx(200e-6)),
    }
    assert kernels["gemm"]["launched_from"] == "forward (train.py:8)"
    assert kernels["ncclDevKernel_AllReduce"]["launched_from"] == "aten::nonzero"
    linear, addmm = operators["aten::linear"], operators["aten::addmm"]
    assert (linear["self_seconds"], linear["total_seconds"]) == approx((50e-6, 200e-6))
    assert (linear["self_gpu_seconds"], linear["total_gpu_seconds"]) == approx((0, 200e-6))
    assert addmm["self_gpu_seconds"] == approx(200e-6)
    assert run.rows("--metric", "gpu")["forward"]["self_gpu_seconds"] == approx(200e-6)
    assert len(run.events("kernel")) == 3 and run.summary["started"].startswith("2026-09-21")
    assert "gemm" in profctl("report", run.folder, "--by", "kernel").stdout


def test_each_rank_s_gpu_is_busy_in_collectives_or_idle(lab):
    run = merge(lab, *(write(lab.folder / f"{rank}.json", rank=rank) for rank in [0, 1]))
    found = steps(run)
    assert [(rank["rank"], rank["first_step"]) for rank in found["ranks"]] == [(0, 12), (1, 12)]
    assert [gpu["rank"] for gpu in found["gpus"]] == [0, 1]
    gpu = found["gpus"][0]
    times = [gpu[f"{part}_seconds"] for part in ["busy", "collective", "idle"]]
    assert times == approx([400e-6, 200e-6, 300e-6])
    assert gpu["host_while_idle"] == [{"name": "aten::nonzero", "seconds": approx(300e-6)}]
    assert run.rows("--by", "kernel", "--rank", 1)["gemm"]["count"] == 2


def test_a_kernel_s_time_goes_to_the_sampled_line_and_replaces_the_estimate(lab, act):
    driver, job = Driver(lab), act("busy")
    driver.act(f"process {job.pid} 100 90")
    run = lab.watch(job, 2)
    before = run.rows("--metric", "gpu")["spin"]["total_gpu_seconds"]
    started = run.query("SELECT started_real_ns FROM run")[0][0]
    first = run.summary["nodes"][0]["covered"][0][0] + 0.5
    host = {"pid": job.pid, "tid": 99999}  # as in backward, a thread with no Python
    events = [e for n in range(11) for e in launch("k", n, n * 1e5, n * 1e5 + 5, 1000, **host)]
    trace = write(lab.folder / "trace.json", events, base_ns=started + int(first * 1e9))
    merged = merge(lab, trace, run.folder)
    assert merged.processes().keys() == {job.pid} and len(merged.summary["nodes"]) == 1
    assert merged.rows("--by", "kernel")["k"]["launched_from"].startswith("spin (")
    after = merged.rows("--metric", "gpu")["spin"]["total_gpu_seconds"]
    # On a busy machine, the first reading of the GPU can come within the traced second.
    second = ["--from", f"{first:.3f}s", "--to", f"{first + 1:.3f}s"]
    estimate = run.rows("--metric", "gpu", *second)["spin"]["total_gpu_seconds"]
    assert estimate > 0.2 and after == approx(before - estimate + 0.011, abs=0.05)
    traced = ["--from", f"{first + 0.05:.3f}s", "--to", f"{first + 0.95:.3f}s"]
    within = merged.rows("--metric", "gpu", *traced)["spin"]["total_gpu_seconds"]
    assert within == approx(0.009, rel=1e-3)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: text[:-3], "cut short"),
        (lambda text: gzip.compress(text)[:-20], "cut short"),
        (lambda text: text.replace(b'"dur": 290', b'"dur": ?'), "damaged"),
        (lambda text: b"", "not a trace"),
        (lambda text: b"a,b\n1,2\n", "not a trace"),
        (
            lambda text: b'{"traceEvents": [{"ph": "X", "cat": "v8", "ts": 1, "dur": 1}]}',
            "no trace",
        ),
        (lambda text: b'{"traceEvents": [' + b"[" * (9 << 20), "over 8 MiB"),
        (lambda text: text.replace(b"1790000000000000000", b"9" * 19), "impossible"),
    ],
)
def test_a_cut_or_foreign_file_is_refused_and_leaves_no_run(lab, spoil, words):
    path = write(lab.folder / "trace.json")
    path.write_bytes(spoil(path.read_bytes()))
    complaint = merge(lab, path, status=1)
    assert words in complaint and "trace.json" in complaint
    assert not (lab.folder / "merged" / "recording.sqlite").exists()


def test_one_trace_given_twice_is_refused(lab):
    paths = [write(lab.folder / name) for name in ["a.json", "b.json.gz"]]
    assert "same trace" in merge(lab, *paths, status=1)
