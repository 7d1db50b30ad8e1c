"""Jobs, roles and tasks of plain Python, and a user's own rules."""

import os
import shutil
import sys

import pytest

from support import leaks
from support.runs import profctl, record
from support.tools import BIN, TARGETS, line_of

OPTIONS = ["--cpu-budget", 0]
RULES = """\ufeff# As saved on Windows.\r
\r
IN own_loop.py handle  \r
\ttask {message.header.kind}   # the group\r
\tid {message.header.details.number}\r
\tlabel queue {__main__:SETTINGS.queue}\r
\trole Worker\r
in own_loop.py pause\r
    task never, since the outer one counts\r
"""


@pytest.mark.parametrize("kind", ["multiprocessing", "processes", "threads"])
def test_a_pool_s_call_is_named_after_its_function(lab, python, kind):
    run = record(lab.folder / "run", *OPTIONS, "--", python, TARGETS / "pools.py", kind)
    assert run.counts() == {"resize": 8, "upload": 3}
    workers = [p for p in run.processes().values() if p["role"] == "worker"]
    assert len(workers) == (0 if kind == "threads" else 2)
    assert all(worker["parent"] in run.processes() for worker in workers)
    assert {process["job"] for process in run.processes().values()} == {"pools.py"}


def test_a_user_s_rules_name_tasks_labels_and_roles(lab, python):
    (rules := lab.folder / "my.rules").write_bytes(RULES.encode())
    job = lab.target(python, "own_loop.py")
    coordinator = lab.coordinator("--no-source")
    coordinator.agent("node", job.pid, flags=["--rules", rules])
    coordinator.wait_for_ticks("node", 1)
    print(file=job.stdin, flush=True)
    assert job.stdout.readline()
    coordinator.stop()
    run = coordinator.run
    assert run.counts() == {"alert": 5, "digest": 2}
    assert [row["task_key"] for row in run.tasks()][3:6] == ["alert[3]", "alert[4]", "digest[5]"]
    process = run.processes()[job.pid]
    assert (process["role"], process["labels"]) == ("worker", {"queue": "mail"})
    assert "mail" in run.rows("--by", "label:queue") and not leaks.find(run, "planted")


def test_a_set_s_member_is_found_though_the_set_is_replaced(lab):
    (rules := lab.folder / "my.rules").write_text(
        "in set_members.py run\n task {worker.running[key].owner}\n"
    )
    job = [sys.executable, TARGETS / "set_members.py"]
    run = record(lab.folder / "run", *OPTIONS, "--rules", rules, "--", *job)
    assert run.counts() == {"first": 1, "same-set": 1, "new-set": 1}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("task {a}", "my.rules:1: 'task' belongs under a line 'in FILE FUNCTION'"),
        ("in a.py f\n\ntsak {a}", "my.rules:3: 'tsak' is none of framework"),
        ("in a.py", "write 'in FILE.py FUNCTION'"),
        ("in f a.py", "write 'in FILE.py FUNCTION'"),
        ("in a.py f\ntask {a", "a brace has no partner"),
        ("in a.py f\ntask {a.b()}", "{a.b()} is not a variable's name"),
        ("in a.py f\ntask {a}\ntask {b}", "says that twice"),
        ("in a.py f\ntask {$HOME}", "belongs under 'process'"),
        ("in a.py f\nrole boss", "write 'role driver|"),
        ("process\nid {a}", "'id' belongs under"),
        ("in a.py f\nreader title", "'reader' is none of"),
        ("in a.py f\n" * 1001, "over 1000 rules"),
        ("i\0n\0", "not text in UTF-8"),
    ],
    ids=range(13),
)
def test_a_bad_rule_is_named_before_anything_runs(lab, text, words):
    (lab.folder / "my.rules").write_text(text)
    result = profctl("record", "--rules", "my.rules", "--", "true", status=2, cwd=lab.folder)
    assert words in result.stderr and os.listdir(lab.folder) == ["my.rules"]


def test_an_agent_refuses_rules_that_it_cannot_read(lab):
    agent = lab.start(BIN / "profagent", "--pid", os.getpid(), "--rules", "absent")
    assert agent.wait(20) == 2 and "cannot read the rules in absent" in agent.log()


def test_each_command_is_a_job_with_findings_of_its_own(lab):
    for name in ["train.py", "etl.py"]:
        shutil.copy(TARGETS / "mix.py", lab.folder / name)
    script = f"""P={sys.executable}
        $P train.py 1 rest=2 & sleep 0.1; $P train.py 1 fetch=2 &
        SLURM_JOB_ID=12 $P etl.py 1 rest=2 & SLURM_JOB_ID=12 $P etl.py 1 rest=2 &
        KUBERNETES_SERVICE_HOST=a HOSTNAME=etl-7 $P etl.py 1 fetch=2 & wait"""
    run = record(lab.folder / "run", *OPTIONS, "--", "bash", "-c", script, cwd=lab.folder)
    hot = {f["job"]: f["function"] for f in run.summary["findings"] if f["kind"] == "hotspot"}
    assert hot == {
        "train.py": "rest",
        "train.py #2": "fetch",
        "etl.py (Slurm job 12)": "rest",
        "etl.py (pod etl-7)": "fetch",
    }
    assert run.rows("--by", "job").keys() == hot.keys()
    for job, count in [("train.py", 1), ("train*", 2), ("12", 2), ("etl.py", 3)]:
        assert len(run.rows("--by", "process", "--job", job)) == count
    assert "no job 'x'" in profctl("report", run.folder, "--job", "x", status=1).stderr
    changes = profctl("diff", run.folder, "--a-job", "train.py", "--b-job", "train.py #2").stdout
    assert "rest" in changes and "fetch" in changes


def test_a_rank_s_children_are_no_ranks(lab):
    job = [sys.executable, TARGETS / "pools.py", "processes"]
    run = record(lab.folder / "run", "--", *job, env={**os.environ, "RANK": "3"})
    found = sorted((p["role"], p.get("rank")) for p in run.processes().values())
    assert found == [("rank", "3"), ("worker", None), ("worker", None)]
    assert len(run.rows("--by", "process", "--rank", 3)) == 1


def test_a_job_with_no_ranks_is_rank_0_beside_one_with_ranks_if_it_is_named(lab):
    for name in ["ddp.py", "alone.py"]:
        shutil.copy(TARGETS / "mix.py", lab.folder / name)
    script = f"RANK=0 {sys.executable} ddp.py 1 rest=1 & {sys.executable} alone.py 1 rest=1 & wait"
    run = record(lab.folder / "run", *OPTIONS, "--", "bash", "-c", script, cwd=lab.folder)
    assert list(run.rows("--by", "job", "--rank", 0)) == ["ddp.py"]
    assert list(run.rows("--by", "job", "--rank", 0, "--job", "alone.py")) == ["alone.py"]


@pytest.mark.full
def test_dask_s_spans_workers_and_functions_are_known(lab, cluster_lab):
    job = [sys.executable, TARGETS / "dask_spans.py"]
    run = record(lab.folder / "run", *OPTIONS, "--", *job, env=lab.environment)
    assert [p["role"] for p in run.processes().values()].count("dask-worker") == 1
    spans = run.rows("--by", "span", "--state", "sleep")
    seconds = [spans[f"nightly/{name}"]["self_seconds"] for name in ["billing", "marketing"]]
    assert seconds == pytest.approx([0.4, 1.2], rel=0.35)
    row = run.rows("--by", "line", "--state", "sleep")["geocode"]
    assert (row["file"], row["line"]) == (str(job[1]), line_of("dask_spans.py", "geocode"))
    assert "texts" in leaks.find(run, "at geocode")


def test_an_installed_package_can_be_the_user_s_own(lab):
    (package := lab.folder / "site-packages/shop").mkdir(parents=True)
    (package / "__init__.py").write_text("import time\ndef restock():\n    time.sleep(1.5)\n")
    (lab.folder / "main.py").write_text("import shop\nshop.restock()\n")
    options = {"env": {**os.environ, "PYTHONPATH": str(package.parent)}, "cwd": lab.folder}
    plain = record(lab.folder / "plain", "--", sys.executable, "main.py", **options)
    told = record(
        lab.folder / "told", "--own", "a,shop", "--", sys.executable, "main.py", **options
    )
    reports = [plain.report(), plain.report("--own", "shop"), told.summary]
    blamed = [next(f["function"] for f in r["findings"] if f["kind"] == "hotspot") for r in reports]
    assert blamed == ["<module>", "restock", "restock"]
