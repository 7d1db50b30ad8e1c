"""Which files an agent captures. A target chooses its own file names."""

import os
import subprocess
import time

import pytest

from support import leaks
from support.tools import NOBODY, SYSTEM_PYTHON

# Runs code that claims to be from each file that it is given.
CLAIMANT = """import sys, threading, time
for name in sys.argv[1:]:
    code = compile("time.sleep(3600)", name, "exec")
    threading.Thread(target=exec, args=(code, globals()), daemon=True).start()
print(flush=True)
time.sleep(3600)"""


def claim(lab, *names, prefix=(), **options):
    job = lab.start(*prefix, SYSTEM_PYTHON, "-c", CLAIMANT, *names, **options)
    assert job.stdout.readline(), job.log()
    return job


def captured(run):
    rows = run.query("SELECT path, git_commit, changed FROM sources WHERE path NOT LIKE '/usr/%'")
    return {os.path.basename(path): tuple(rest) for path, *rest in rows}


def write(folder, *names):
    for name in names:
        (folder / name).write_text(f"time.sleep(3600)  # {name}\n")


def test_only_python_source_is_read(lab):
    write(lab.folder, "plain.py", "relative.py", "secret.txt")
    (lab.folder / "link.py").symlink_to("secret.txt")
    (lab.folder / "binary.py").write_bytes(b"a\0b")
    (lab.folder / "huge.py").write_bytes(b"#" * (3 << 20))
    os.mkfifo(lab.folder / "pipe.py")
    names = ["plain.py", "secret.txt", "link.py", "binary.py", "huge.py", "pipe.py", "absent.py"]
    job = claim(lab, "relative.py", *(lab.folder / name for name in names))
    assert set(captured(lab.watch(job, 0.4))) == {"plain.py", "relative.py"}
    assert not lab.watch(job, 0.4, "--no-source").query("SELECT * FROM texts")

    coordinator = lab.coordinator()
    coordinator.agent("node", job.pid, flags=["--no-source"])
    coordinator.wait_for_ticks("node", 1)
    coordinator.stop()
    assert not coordinator.run.query("SELECT * FROM texts")


def test_only_what_the_targets_user_could_read(lab, public):
    (public / "closed").mkdir(0o700)
    write(public, "open.py", "private.py", "group.py", "closed/inside.py")
    (public / "private.py").chmod(0o600)
    (public / "group.py").chmod(0o640)
    job = claim(
        lab, "open.py", "private.py", "group.py", "closed/inside.py", prefix=NOBODY, cwd=public
    )
    assert set(captured(lab.watch(job, 0.4, prefix=["setpriv", "--groups", "0"]))) == {"open.py"}


def test_only_within_the_targets_root(lab, isolated):
    """In there, the folder is hidden under another."""
    (lab.folder / "hidden").mkdir()
    write(lab.folder, "hidden/outside.py")
    outside = lab.folder / "hidden/outside.py"
    script = f"""mount -t tmpfs none hidden && cd hidden && echo time.sleep >inside.py &&
        ln -s {outside} link.py && ln -s /proc/{os.getpid()}/root{outside} magic.py && exec "$@" """
    names = ["inside.py", "link.py", "magic.py", outside, f"/../../..{outside}"]
    job = claim(lab, *names, prefix=["unshare", "-m", "sh", "-c", script, "-"])
    assert set(captured(lab.watch(job, 0.4))) == {"inside.py"}


def test_a_file_that_changed_after_its_process_started_is_marked(lab):
    write(lab.folder, "same.py", "edited.py")
    earlier = claim(lab, "same.py", "edited.py")
    os.utime(lab.folder / "edited.py", (time.time(), time.time() + 0.1))
    assert captured(lab.watch(earlier, 0.4)) == {"same.py": ("", 0), "edited.py": ("", 1)}


def test_two_versions_on_one_node_are_both_kept(lab):
    jobs = []
    for name in ["first", "second"]:
        (lab.folder / name).mkdir()
        (lab.folder / name / "work.py").write_text(f"{name} = time.sleep")
        jobs.append(claim(lab, "work.py", cwd=lab.folder / name))
    run = lab.watch(jobs[0], 0.4, others=[jobs[1].pid])
    (pid, text), (other_pid, other_text) = run.query(
        "SELECT pid, text FROM sources WHERE path = 'work.py' ORDER BY pid"
    )
    assert pid == 0 and other_pid in [job.pid for job in jobs] and text != other_text


@pytest.mark.full
def test_after_an_agents_restart_each_process_of_an_edited_file_has_the_new_version(lab):
    coordinator = lab.coordinator()
    for text, count in [("old = time.sleep", 1), ("newer = time.sleep", 2)]:
        (lab.folder / "work.py").write_text(text)
        jobs = [claim(lab, lab.folder / "work.py").pid for _ in range(count)]
        agent = coordinator.agent("node", *jobs)
        coordinator.wait_for_ticks("node", 100)
        agent.terminate()
        agent.wait(20)
    coordinator.stop()
    rows = coordinator.run.query("SELECT pid FROM sources WHERE path LIKE '%/work.py'")
    assert {pid for (pid,) in rows} == {0, *jobs}


@pytest.mark.parametrize(
    "after", ["status", "gc -q", "checkout -q --detach", "worktree add -q ../tree"]
)
def test_the_commit_is_found(lab, after):
    def git(words):
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@example", *words.split()]
        return subprocess.check_output(command, cwd=lab.folder / "repo", text=True).strip()

    (lab.folder / "repo" / "src").mkdir(parents=True)
    write(lab.folder, "repo/src/work.py")
    for words in ["init -q", "add .", "commit -qm first", after]:
        git(words)
    job = claim(lab, lab.folder / ("tree" if "tree" in after else "repo") / "src/work.py")
    assert captured(lab.watch(job, 0.4))["work.py"][0] == git("rev-parse HEAD")


@pytest.mark.parametrize("first_folder", ["known", "unknown"])
def test_a_script_that_changes_its_folder_gets_no_other_files_text(lab, first_folder):
    (lab.folder / "other").mkdir()
    (lab.folder / "other/job.py").write_text("unrelated = 1\n" * 9)
    lines = ["import os, time", "os.chdir('other')", "print(flush=True)", "time.sleep(3600)"]
    (lab.folder / "job.py").write_text("\n".join(lines))
    variables = {"PWD": lab.folder if first_folder == "known" else None}
    job = lab.start(SYSTEM_PYTHON, "-c", "import runpy; runpy.run_path('job.py')", env=variables)
    assert job.stdout.readline(), job.log()
    run = lab.watch(job, 0.3)
    assert not leaks.find(run, "unrelated")
    assert bool(leaks.find(run, "time.sleep(3600)")) == (first_folder == "known")
