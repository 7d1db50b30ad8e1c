"""Python on musl, with debugging, after BOLT and frozen; and those that are refused."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.needs import need, need_library, need_program, need_python
from support.runs import profctl, share
from support.tools import BIN, CACHE, SYSTEM_PYTHON, TARGETS, compile_c, config, line_of

pytestmark = pytest.mark.full
MIB = 1 << 20
CONTAINER = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]


def compile_for_musl(source, output, *flags):
    compiler = need(shutil.which("musl-gcc"), "musl-gcc")
    # Alpine's compiler makes that index of unwinding rules by itself.
    flags += ("-Wl,--eh-frame-hdr", "-idirafter", "/usr/include")
    return compile_c(SYSTEM_PYTHON, source, output, *flags, compiler=compiler)


def link_with_musl(folder):
    """The system's Python, which unlike the other on musl is optimised and knows its threads."""
    unused = """__explicit_bzero_chk __fdelt_chk __fprintf_chk __printf_chk __sched_cpualloc
        __sched_cpufree __syslog_chk __vfprintf_chk arc4random_buf close_range preadv64v2
        pwritev64v2 sem_clockwait"""
    library = need_library(SYSTEM_PYTHON, "libpython3.*[0-9].a")
    others = Path("/usr/lib", config(SYSTEM_PYTHON, "get_config_var('MULTIARCH')"))
    flags = [TARGETS / "glibc_names.c", library, others / "libz.a", others / "libexpat.a"]
    flags += [f"-Wl,--defsym={name}=abort" for name in unused.split()]
    return compile_for_musl("embedder.c", folder / "python", *flags, "-no-pie", "-rdynamic")


def find_build(lab, name):
    if name == "relinked":
        return link_with_musl(lab.folder)
    if name == "debug":
        found = CACHE.glob("debug-python/usr/bin/python3.*[0-9]d")
        return need(next(found, None), "python3-dbg, which tests/run.sh --full unpacks")
    return need_program(name, "python")


def take_census(job, *flags):
    (heap,) = json.loads(profctl("heap", "--pid", job.pid, "--json", *flags).stdout)["processes"]
    assert sum(heap["account"].values()) == heap["resident_bytes"]
    return (
        {name: size / MIB for name, size in heap["account"].items()},
        {row["name"]: row for row in heap["types"]},
        {row["path"]: row["bytes"] / MIB for row in heap["holders"]},
    )


def assert_is_read_in_full(lab, job):
    """It runs ported.py."""
    assert job.stdout.readline(), job.log()
    run = lab.watch(job, 1)
    threads = run.threads()
    assert set(threads) == {"MainThread", "sleep", "lock", "io", "rival", "pool_0"}
    assert all(share(threads[state], state) > 0.8 for state in ["sleep", "lock", "io"]), threads
    rival = threads["rival"]["state_seconds"]
    assert rival["python"] and rival["gil-wait"] > 10 * rival["lock"], rival
    top = run.report("--by", "line")["rows"][0]
    assert (top["name"], top["line"]) == ("spin", line_of("ported.py", "spin"))
    assert run.tasks_of("serve").most_common(1)[0][0] == "server"
    assert set(run.tasks_of("pooled")) == {"pooled"}
    assert "threading" in run.rows("--by", "package")

    account, types, holders = take_census(job)
    assert types["__main__.Row"]["count"] == 20000
    assert holders["__main__.LARGE"] == pytest.approx(12, abs=0.1)
    assert holders["__main__.BLOBS"] == pytest.approx(11, abs=1.2)
    assert holders.get("<uncollected cycles>", 0) < 0.5
    assert account["unexplained"] < 0.2 * sum(account.values()), account


@pytest.mark.parametrize("build", ["musl", "relinked", "debug", "bolt"])
def test_stacks_states_tasks_and_a_census(lab, build):
    assert_is_read_in_full(lab, lab.start(find_build(lab, build), TARGETS / "ported.py"))


def test_musl_in_a_container_whose_thread_ids_are_small_numbers(lab, isolated):
    assert_is_read_in_full(
        lab, lab.start(*CONTAINER, find_build(lab, "musl"), TARGETS / "ported.py")
    )


@pytest.mark.parametrize("form", ["--onedir", "--onefile"])
def test_a_frozen_program(lab, form):
    command = [need_program("pyinstaller", "pyinstaller"), form, "--name", "shop"]
    assert lab.start(*command, TARGETS / "ported.py").wait() == 0
    program = lab.folder / "dist/shop"
    job = lab.start(program / "shop" if program.is_dir() else program, env={"TMPDIR": lab.folder})
    assert_is_read_in_full(lab, job)


@pytest.mark.parametrize("allocator", ["pymalloc", "malloc"])
def test_every_block_of_musls_malloc_is_counted(lab, allocator):
    job = lab.target(find_build(lab, "musl"), "heaps.py", "kinds", env={"PYTHONMALLOC": allocator})
    account, types, _ = take_census(job, "--no-holders")
    assert types["__main__.Row"]["count"] == pytest.approx(100000, abs=10)
    assert types["float"]["count"] == pytest.approx(500000, abs=500)
    assert types["bytes"]["bytes"] == pytest.approx(30.5 * MIB, abs=MIB)
    assert account["unexplained"] < 4, account


def test_what_musls_malloc_keeps_is_called_free(lab):
    account, _, holders = take_census(lab.target(find_build(lab, "musl"), "heaps.py", "freed"))
    assert 2 < holders["__main__.KEPT"] < 2.4  # each has 2,033 bytes, in a slot of 2,336
    assert account["free"] > 10 and account["unexplained"] < 4, account


def test_damaged_heaps_of_musl(lab):
    job = lab.target(
        find_build(lab, "musl"), "heaps.py", "assortment", env={"PYTHONMALLOC": "malloc"}
    )
    fuzzer = lab.start(BIN.parent / "tests/fuzz_heap", job.pid, 1, 100)
    assert fuzzer.wait() == 0, fuzzer.log()


@pytest.mark.parametrize("build", ["relinked", "debug", "bolt"])
def test_native_frames(lab, build):
    python = find_build(lab, build)
    is_musl = build == "relinked"
    words = "chain.c", lab.folder / "chain.so", "-shared", "-fPIC"
    compile_for_musl(*words) if is_musl else compile_c(SYSTEM_PYTHON, *words)
    run = lab.watch(lab.target(python, "natives.py", "nested"), 0.5, "--native", "--rate", 300)
    stacks = sorted(run.stacks(), key=lambda pair: -pair[1])
    names = [" ".join(frame.name.rsplit(".", 1)[-1] for frame in frames) for frames, _ in stacks]
    busy, asleep = (next(n for n in names if root in n) for root in ["<module>", "_bootstrap"])
    calls = "outermost call_back relay <lambda> between innermost"
    assert busy == f"<module> nested {calls} hold outer inner shapes::Grid<int>::fill"
    # musl has no rules for unwinding its own functions.
    cut = "outermost <lambda> between innermost [native frames cut]"
    assert (cut if is_musl else f"{calls} release outer inner sleep") in asleep


def assert_is_refused(lab, words, *command):
    job = lab.start(*command)
    assert job.stdout.readline(), job.log()
    folder = lab.folder / "run"
    said = profctl("record", "--out", folder, "--pid", job.pid, "--duration", 1, status=1).stderr
    assert words in " ".join(said.split()), said
    assert not json.loads((folder / "summary.json").read_text())["samples"]
    for verb in "dump", "heap":
        assert words in profctl(verb, "--pid", job.pid, status=1).stderr


WAIT = ["-u", "-c", "import time; print(1); time.sleep(3600)"]


@pytest.mark.parametrize("release", ["2.7", "3.7"])
def test_an_old_version_is_refused_by_name(lab, release):
    python = need_python(release)
    number = subprocess.check_output([python, "-V"], stderr=subprocess.STDOUT, text=True).strip()
    assert_is_refused(
        lab, f"{number} is not supported; this agent reads CPython 3.8", python, *WAIT
    )


def test_pypy_is_refused_by_name(lab):
    pypy = need_program("pypy/usr", "pypy3")
    libraries = ":".join(map(str, CACHE.glob("pypy/usr/lib/*-gnu")))
    assert_is_refused(lab, "PyPy is not", "env", f"LD_LIBRARY_PATH={libraries}", pypy, *WAIT)


def test_a_build_with_larger_objects_is_refused(lab):
    program = compile_c(need_python("3.12"), "traced_refs.c", lab.folder / "python", "-rdynamic")
    assert_is_refused(lab, "--with-trace-refs", program)


def test_a_static_python_in_which_nothing_can_be_found_is_refused(lab):
    """Before 3.10 the runtime has no section of its own, as here."""
    archive = need_library(SYSTEM_PYTHON, "libpython3.*[0-9].a")
    flags = [archive, "-no-pie", "-s", "-lm", "-lz", "-lexpat"]
    program = compile_c(SYSTEM_PYTHON, "embedder.c", lab.folder / "python", *flags)
    subprocess.run(["objcopy", "--rename-section", ".PyRuntime=.other", program], check=True)
    assert_is_refused(lab, "exports none of its symbols", program, *WAIT)


def test_a_32_bit_python_is_refused(lab):
    """It writes a line, and pauses."""
    need(os.uname().machine == "x86_64", "x86-64")
    code = """.globl _start; _start:
        mov $4, %eax; mov $1, %ebx; mov $line, %ecx; mov $1, %edx; int $0x80
        mov $29, %eax; int $0x80
        .data; line: .byte 10
    """
    command = [
        "cc",
        "-m32",
        "-nostdlib",
        "-static",
        "-xassembler",
        "-",
        "-o",
        lab.folder / "python",
    ]
    subprocess.run(command, input=code, text=True, check=True)
    assert_is_refused(lab, "32-bit Python is not supported", lab.folder / "python")
