"""Linux 3.10, as tests/targets/old_kernel.c simulates it. test_kernels.py has real kernels."""

import json
import os
import shutil
import sys

import pytest

from support.needs import need_built, need_python
from support.packages import copy_glibc
from support.runs import profctl, record, share
from support.tools import CACHE, ROOT, TARGETS, compile_c, wait_for

full = pytest.mark.full
LOSSES = (
    "runs Linux 3.10.0, and so goes without most exit statuses (no pidfds), pressure counters "
    "(no PSI), out-of-memory as a cause of death (no oom_kill), musl programs in containers "
    "(no NSpid), the guard against two agents on one process (no OFD locks), spans (no memfd), "
    "--native=ptrace (no waitid on threads)"
)


@pytest.fixture
def old(lab):
    """The variables of a program that is to see that kernel."""
    library = compile_c(sys.executable, "old_kernel.c", lab.folder / "old.so", "-shared", "-fPIC")
    return {"LD_PRELOAD": library, "KEEP_GETRANDOM": "1"}  # Debian's nng needs it


def coverage(run):
    return [f["message"] for f in run.summary["findings"] if f["kind"] == "coverage"]


def test_an_agent_says_once_what_it_loses_and_keeps_the_rest(lab, act, old):
    coordinator = lab.coordinator()
    agent, run = coordinator.agent("old", act("idle").pid, env=old), coordinator.run
    wait_for(lambda: run.query("SELECT 1 FROM sources WHERE path LIKE '%/acts.py'"), "its source")
    status = " ".join(coordinator.control("status").stdout.split())
    coordinator.stop()
    assert status.count(LOSSES) == agent.log().count(LOSSES) == 1
    assert coverage(run).count(f"node old {LOSSES}") == 1
    assert run.samples("idle")


@full
def test_a_kernel_that_is_built_without_statistics_still_gives_stacks(lab, act, old):
    run = lab.watch(act("states"), 0.5, env={**old, "NO_STATISTICS": 1})
    (notice,) = [message for message in coverage(run) if "goes without" in message]
    assert all(
        f"(no {name})" in notice for name in ["schedstat", "/proc/PID/io", "/proc/PID/syscall"]
    )
    threads = run.threads()
    assert share(threads["MainThread"], "python") > 0.9 and threads["native"]["cpu_seconds"]
    assert all(share(threads[name], "blocked") > 0.8 for name in ["sleep", "lock", "io"]), threads


@full
def test_record_and_heap_work_and_so_does_a_job_with_spans(lab, old):
    environment = {**lab.environment, **old, "PYTHONPATH": str(ROOT / "python")}
    code = "import acts, profcoord\nwith profcoord.span('a'): acts.spin(2)"
    run = record(lab.folder / "run", "--", sys.executable, "-c", code, env=environment, cwd=TARGETS)
    counters = {counter["name"] for counter in run.report()["counters"]}
    assert run.samples("spin") and {"cpu", "memory"} <= counters
    assert not [name for name in counters if "pressure" in name]

    job = lab.target(sys.executable, "heaps.py", "rows", 5000)
    answer = profctl("heap", "--pid", job.pid, "--json", env=environment).stdout
    (heap,) = json.loads(answer)["processes"]
    assert {row["name"]: row["count"] for row in heap["types"]}["__main__.Row"] == 5000


@full
def test_spans_need_no_inner_ids_where_a_distribution_has_added_memfd(lab, old):
    job = lab.target(sys.executable, "spanning.py", "kinds", env={"PYTHONPATH": ROOT / "python"})
    coordinator = lab.coordinator()
    coordinator.agent("node", job.pid, env=old)
    coordinator.wait_for_ticks("node", 1)
    print(file=job.stdin, flush=True)
    job.stdout.readline()
    coordinator.stop()
    spans = [e for e in coordinator.run.events("span") if e["name"] in ("decorated", "child")]
    assert len({span["pid"] for span in spans}) == 4


@full
@pytest.mark.parametrize("release", ["3.9", "3.14"])
def test_the_threads_of_a_container_are_found(lab, act, old, isolated, release):
    container = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
    run = lab.watch(act("states", python=need_python(release), prefix=container), 0.5, env=old)
    assert set(run.threads()) == {"MainThread", "sleep", "lock", "io", "native"}
    assert run.samples("spin")


@full
def test_perf_gives_native_frames_and_ptrace_is_refused_before_it_stops_a_thread(lab, old):
    compile_c(sys.executable, "chain.c", lab.folder / "chain.so", "-shared", "-fPIC")
    job = lab.target(sys.executable, "natives.py", "nested")
    assert lab.watch(job, 0.5, "--native", env=old).samples("shapes::Grid<int>::fill")
    run = lab.watch(job, 0.5, "--native=ptrace", env=old)
    assert any("--native=ptrace needs Linux 4.7" in message for message in coverage(run))
    assert share(run.threads()["MainThread"], "python") > 0.9


@full
def test_the_portable_agent_on_glibc_2_17_as_well(lab, act, old, isolated):
    tarball, root = need_built(f"profagent-*-{os.uname().machine}.tar.gz"), lab.folder / "root"
    copy_glibc(CACHE / "portable-2.17", root)
    (root / "dev/shm").mkdir()
    shutil.copy(old["LD_PRELOAD"], root)
    shutil.unpack_archive(tarball, root)
    (root / "etc").mkdir()
    (root / "etc/ld.so.preload").write_text("/old.so")
    script = 'mount --bind /dev/urandom "$0/dev/urandom" && exec unshare -R "$0" --mount-proc "$@"'
    inside = ["unshare", "--mount", "sh", "-c", script, root, "/profagent/bin/profagent"]
    coordinator = lab.coordinator("--native")
    flags = ["--coordinator", coordinator.address, "--node", "old", "--spool", "/"]
    agent = lab.start(*inside, *flags, "--pid", act("busy").pid)
    coordinator.wait_for_ticks("old", 1)
    wait_for(lambda: any(row.get("native") for row in coordinator.run.rows().values()), "C frames")
    assert "function" in coordinator.control("heap").stdout
    coordinator.stop()
    assert coordinator.run.samples("spin") and LOSSES in agent.log()
