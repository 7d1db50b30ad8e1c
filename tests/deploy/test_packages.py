"""What deploy/package.sh and pip make, away from the checkout. tests/run.sh --full builds it."""

import json
import re
import shutil
import subprocess
import tarfile

import pytest

from support.needs import need, need_built, need_python, need_root
from support.packages import copy_glibc, glibc_of
from support.runs import Run
from support.tools import BIN, CACHE, NOBODY, ROOT, TARGETS

PROGRAMS = ["profagent", "profcoord", "profctl"]


def install(wheel, folder):
    subprocess.run([need_python("3.8"), "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/pip", "install", "-q", "--no-index", wheel], check=True)
    return folder


def make_bare_root(root):
    """Returns the start of a command line that runs in it."""
    copy_glibc(CACHE / f"portable-{glibc_of(need_built('*manylinux*.whl'))}", root)
    script = 'mount --bind /dev/urandom "$0/dev/urandom" && exec unshare -R "$0" --mount-proc "$@"'
    return ["unshare", "--mount", "sh", "-c", script, root]


@pytest.mark.full
@pytest.mark.parametrize("wheel", ["*manylinux*.whl", "from-git/*.whl"])
def test_a_wheel_profiles_from_an_environment_that_is_not_active(lab, wheel):
    environment = install(need_built(wheel), lab.folder / "venv")
    script = shutil.copy(TARGETS / "own_profile.py", lab.folder)
    job = lab.start(environment / "bin/python", script, "family", 0.3, env={"PATH": "/usr/bin"})
    assert job.wait() == 0 and Run(lab.folder / "run").samples("spawned"), job.log()
    for program in PROGRAMS:
        assert (environment / f"share/man/man1/{program}.1").exists()
        assert (environment / f"share/bash-completion/completions/{program}").exists()


@pytest.mark.full
def test_the_portable_programs_need_only_an_old_glibc(lab, act, isolated):
    tarball, root = need_built("profagent-*.tar.gz"), lab.folder / "root"
    inside = make_bare_root(root)
    assert tarball.stat().st_size < 5_000_000
    with tarfile.open(tarball) as archive:
        archive.extractall(root)
    install(need_built("*manylinux*.whl"), root / "venv")
    job, address = act("busy"), "127.0.0.1:7799"
    flags = ["--listen", address, "--out", "/run", "--native", "--duration", 2.5]
    coordinator = lab.start(*inside, "/venv/bin/profcoord", *flags)
    flags = ["--coordinator", address, "--pid", job.pid, "--once", "--spool", "/"]
    agent = lab.start(*inside, "/profagent/bin/profagent", *flags)
    assert (coordinator.wait(30), agent.wait(30)) == (0, 0), coordinator.log() + agent.log()
    report = lab.start(*inside, "/venv/bin/profctl", "report", "/run", "--json")
    rows = json.load(report.stdout)["rows"]
    assert any(r["name"] == "spin" for r in rows) and any(r.get("native") for r in rows), (
        agent.log()
    )


@pytest.mark.full
def test_the_wheel_for_other_systems_imports_and_warns(lab):
    environment = install(need_built("*-any.whl"), lab.folder / "venv")
    code = """if True:
        import os, sys
        sys.platform = "darwin"
        del os.posix_fallocate
        import profcoord
        with profcoord.profile(), profcoord.span("a"):
            print("the job ran")
    """
    job = lab.start(environment / "bin/python", "-c", code, env={"PATH": "/usr/bin"})
    assert job.stdout.read() == "the job ran\n" and "runs only on Linux" in job.log()


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_manual_page_has_every_option(program):
    man = need(shutil.which("man"), "man")
    shown = subprocess.run(
        [man, "--warnings", "--no-hyphenation", "--local-file", BIN.parent / f"{program}.1"],
        env={"MANWIDTH": "200", "PATH": "/usr/bin"},
        capture_output=True,
        text=True,
    )
    command = [BIN / program, *["export"] * (program == "profctl"), "--help"]
    options = re.findall(
        r"^[* ] (?:-\w, )?(--[\w-]+)", subprocess.check_output(command, text=True), re.M
    )
    assert len(options) > 10 and not shown.stderr
    assert all(re.search(rf"^ +(-\w, )?{option}\b", shown.stdout, re.M) for option in options)


@pytest.mark.parametrize(
    "words, expected",
    [
        (["profctl", "re"], ["resume", "record", "report"]),
        (["profctl", "report", "run", "--q"], ["--quick"]),
        (["profctl", "report", "--by", "t"], ["task", "thread"]),
        (["profctl", "export", "--format", "=", "s"], ["speedscope"]),
        (["profctl", "export", "--ou"], ["--output"]),
        (["profcoord", "--sam"], ["--sample-gpu"]),
        (["profctl", "report", ""], []),
        (["profctl", "record", "--", "python", "--r"], []),
    ],
)
def test_completion(words, expected):
    script = (
        'source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _profcoord; echo "${COMPREPLY[@]}"'
    )
    command = ["bash", "-c", script, ROOT / "deploy/completion.sh", *words]
    found = subprocess.check_output(command, env={"PATH": f"{BIN}:/usr/bin"}, text=True)
    assert found.split() == expected


@pytest.mark.full
def test_the_agent_in_usr_local_starts_with_file_capabilities(lab, act, isolated):
    need_root()
    script = """mount -t tmpfs none /usr/local && tar -C /usr/local --strip-components=1 -xf "$0" &&
        setcap cap_sys_ptrace,cap_dac_read_search+ep /usr/local/bin/profagent && exec "$@" """
    inside = ["unshare", "--mount", "sh", "-c", script, need_built("profagent-*.tar.gz"), *NOBODY]
    coordinator = lab.coordinator()
    flags = ["--coordinator", coordinator.address, "--node", "node", "--pid", act("idle").pid]
    lab.start(*inside, "/usr/local/bin/profagent", *flags)
    coordinator.wait_for_ticks("node", 1)
    coordinator.stop()
    assert coordinator.run.samples("idle")
