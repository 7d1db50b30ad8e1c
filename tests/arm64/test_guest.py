"""Our programs on an arm64 kernel. The coordinator is this machine's, unless a test says not."""

import json
import tarfile
import zipfile

import pytest

from support.arm64 import ARM64, ARM64_BUILD, ARM64_VERSIONS, OPEN_PORT, arm64_python, need_arm64
from support.needs import need
from support.packages import copy_glibc, glibc_of
from support.replay import OUT_OF_ORDER, TURNS, assert_stacks_are_possible, parse_samples
from support.runs import Run, profctl, share
from support.tools import BIN, ROOT, TARGETS, line_of, wait_for
from support.waits import assert_each_wait_is_named
from support.zoo import assert_stacks_are_exact

MIB = 1 << 20
RATE = 20
DEBIAN = "python3"  # which is linked statically, and at a fixed address
pytestmark = pytest.mark.full
on_both_kernels = pytest.mark.parametrize("guest", ["16k", "4k"], indirect=True)


@pytest.fixture
def sampling(lab, guest):
    """Returns a coordinator that has begun to get a job's samples."""

    def start(job):
        coordinator = lab.coordinator("--rate", RATE)
        guest.agent(coordinator, "node", job.pid)
        coordinator.wait_for_targets("node")
        coordinator.wait_for_ticks("node", 1)
        return coordinator

    return start


def stop_after(coordinator, ticks):
    coordinator.wait_for_ticks("node", ticks)
    coordinator.stop()
    return coordinator.run


def built(pattern):
    return need(list(ARM64.glob(f"dist/{pattern}")), f"{pattern}, which tests/run.sh builds")[0]


@pytest.mark.parametrize("release", ARM64_VERSIONS)
def test_parked_stacks_and_their_tasks_are_exact(guest, sampling, release):
    job = guest.target(arm64_python(release), "zoo.py")
    run = stop_after(sampling(job), RATE)
    assert_stacks_are_exact(run, release)
    threads = run.threads()
    assert share(threads["nested"], "sleep") > 0.9 and share(threads["MainThread"], "lock") > 0.9


def test_each_state_is_told_apart(guest, sampling):
    threads = stop_after(sampling(guest.target(DEBIAN, "acts.py", "states")), 2 * RATE).threads()
    for state in ["sleep", "lock", "io", "native"]:
        assert share(threads[state], state) > 0.8, threads[state]
    assert share(threads["MainThread"], "python") > 0.9


@pytest.mark.parametrize("release", ["3.9", "3.14"])
def test_a_wait_for_the_gil_is_no_other_lock(guest, sampling, release):
    job = guest.target(arm64_python(release), "acts.py", "hog_and_rival")
    threads = stop_after(sampling(job), RATE).threads()
    assert share(threads["rival"], "gil-wait") > 0.9 and share(threads["MainThread"], "sleep") > 0.9


def test_each_wait_is_named(guest, sampling):
    job = guest.target(DEBIAN, "waits.py")
    assert_each_wait_is_named(job, sampling(job))


def test_samples_carry_the_running_task(guest, sampling):
    coordinator = sampling(guest.target(arm64_python("3.14"), "acts.py", "tasks"))
    wait_for(lambda: coordinator.run.tasks_of("spin").keys() >= {"light", "heavy"}, "both tasks")
    coordinator.stop()


def test_spans_of_forked_children_are_heard(guest, sampling):
    job = guest.start("env", f"PYTHONPATH={ROOT}/python", DEBIAN, TARGETS / "spanning.py", "kinds")
    assert job.stdout.readline(), job.log()
    coordinator = sampling(job)
    print(file=job.stdin)
    assert job.stdout.readline(), job.log()
    spans = stop_after(coordinator, RATE).events("span")
    assert [span["args"]["number"] for span in spans if span["name"] == "child"] == ["0", "1", "2"]
    assert {span["name"] for span in spans} >= {"decorated", "inner", "coroutine", "failing"}


@on_both_kernels
def test_growth_is_counted_in_the_kernel_s_pages(guest, sampling):
    job = guest.target(DEBIAN, "hungry.py", "keep", 40)
    coordinator = sampling(job)
    print(file=job.stdin)
    assert job.stdout.readline(), job.log()
    run = stop_after(coordinator, RATE)
    # The first two rises may go to the function that waited.
    assert run.samples("<module>", "--metric", "memory") == pytest.approx(40 * MIB, rel=0.1)
    assert run.samples("keep", "--metric", "memory") > 30 * MIB


@pytest.mark.parametrize(
    "guest, release",
    [("16k", "3.9"), ("16k", "3.12"), ("16k", "3.14t"), ("4k", "3.14")],
    indirect=["guest"],
)
def test_a_census_counts_objects_and_its_account_adds_up(guest, release):
    job = guest.target(arm64_python(release), "heaps.py", "rows_and_blobs")
    (heap,) = json.loads(guest.run("profctl", "heap", "--pid", job.pid, "--json"))["processes"]
    types = {row["name"]: row for row in heap["types"]}
    holders = {row["path"]: row for row in heap["holders"]}
    assert types["__main__.Row"]["count"] == 20000
    assert holders["__main__.CACHE.rows"]["items"]["count"] == 20000
    assert holders["__main__.LARGE"]["bytes"] == pytest.approx(12 * MIB, rel=0.03)
    assert 8 * MIB < holders["__main__.SMALL"]["bytes"] < 11 * MIB
    resident_kib = guest.run("awk", "/^Rss:/ { print $2 }", f"/proc/{job.pid}/smaps_rollup")
    assert heap["resident_bytes"] == pytest.approx(int(resident_kib) * 1024, abs=MIB)
    assert sum(heap["account"].values()) == heap["resident_bytes"]
    assert heap["account"]["unexplained"] < 4 * MIB


def test_one_run_has_both_architectures_and_either_reads_it(lab, guest, act):
    """The coordinator is on arm64 this time."""
    out, script = guest.folder / "mixed", TARGETS / "acts.py"
    here, there = act("busy"), guest.target(DEBIAN, "acts.py", "busy")
    coordinator = guest.start(
        "profcoord", "--listen", f"*:{OPEN_PORT}", "--rate", RATE, "--out", out
    )
    flags = ["--node", "arm64", "--pid", there.pid]
    guest.start("profagent", "--coordinator", f"127.0.0.1:{OPEN_PORT}", *flags)
    wait_for(lambda: "listening on" in coordinator.log(), "the coordinator to listen")
    flags = ["--node", "x86-64", "--pid", here.pid]
    lab.start(BIN / "profagent", "--coordinator", guest.open_address, *flags)

    def control(*words):
        return profctl(*words, "--coordinator", guest.open_address, env=lab.environment)

    def samples():
        return [node["samples"] for node in json.loads(control("status", "--json").stdout)["nodes"]]

    wait_for(lambda: sum(count >= RATE for count in samples()) == 2, "samples of both")
    control("stop")
    assert coordinator.wait() == 0, coordinator.log()
    for node in ["arm64", "x86-64"]:
        frames, _ = max(Run(out).stacks("--node", node), key=lambda stack: stack[1])
        assert [frame.name for frame in frames] == ["<module>", "busy", "spin"]
        assert frames[-1].file == str(script) and frames[-1].line - line_of("acts.py", "spin") < 2
    assert json.loads(guest.run("profctl", "report", out, "--json")) == Run(out).report()


@pytest.mark.parametrize("guest", ["4k"], indirect=True)
@pytest.mark.parametrize("release, shape", [("3.9", "families"), ("3.14", "sizes")])
def test_stacks_are_possible_at_every_point_of_arm64_s_instructions(guest, release, shape):
    """Its compiler orders a frame's writes in its own way. See tests/replay."""
    program = [arm64_python(release), "-B", TARGETS / "shapes.py", shape, TURNS]
    output = guest.run(ARM64_BUILD / "tests/replay", "python", 3000, OUT_OF_ORDER, *program)
    still, moving = parse_samples(output, [OUT_OF_ORDER])
    for samples in still, moving:
        assert_stacks_are_possible(samples, still, release, shape)


@pytest.mark.parametrize("name", ["batches", "chunk", "common", "counters", "procfs", "snapshot"])
def test_the_unit_tests_of_bytes_and_of_the_kernel_pass(guest, name):
    guest.run(need_arm64(ARM64_BUILD / f"tests/test_{name}"))


def test_bootstrap_starts_this_machine_s_agent_from_a_folder_of_both(lab, guest):
    folder, tarball = guest.folder / "builds", built("profagent-*-aarch64.tar.gz")
    folder.mkdir()
    (folder / tarball.name).symlink_to(tarball)
    (folder / tarball.name.replace("aarch64", "x86_64")).write_text("not for this machine")
    coordinator, job = lab.coordinator("--rate", RATE), guest.target(DEBIAN, "acts.py", "idle")
    words = [guest.address_of(coordinator), "--strict", "--agent", folder, "--once"]
    guest.run("bash", ROOT / "deploy/bootstrap.sh", *words, "--node", "node", "--pid", job.pid)
    coordinator.wait_for_targets("node")
    assert stop_after(coordinator, RATE).samples("idle")


def test_the_packages_need_only_the_glibc_that_they_name(guest):
    wheel, root = built("*manylinux*_aarch64.whl"), guest.folder / "bare"
    copy_glibc(ARM64 / f"glibc-{glibc_of(wheel)}", root)
    with tarfile.open(built("profagent-*.tar.gz")) as archive:
        archive.extractall(root)
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(root)
    (installed,) = root.glob("profcoord-*.data")
    (installed / "data").rename(root / "usr")
    (installed / "scripts").rename(root / "usr/bin")
    (root / "usr/bin/profctl").chmod(0o755)
    (root / "usr/bin/profagent").chmod(0o755)
    guest.run("mount", "-t", "proc", "proc", root / "proc")
    guest.run("mount", "--bind", "/dev", root / "dev")
    assert "profagent" in guest.run("chroot", root, "/profagent/bin/profagent", "--version")
    job = guest.target(DEBIAN, "acts.py", "busy")
    dump = guest.run("chroot", root, "/usr/bin/profctl", "dump", "--pid", job.pid)
    assert "busy" in dump, dump
