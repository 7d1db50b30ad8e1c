"""A run is made to be shared, so no credential gets into it."""

import sys

from support import leaks
from support.clusters import EQUIPPED

ARGUMENTS = ["-p", "planted", "-u", "bob:planted", "bob:planted@host", "planted", "--rate=5"]
ARGUMENTS += ["--cookie", "id=planted", "--url=https://host/x?sig=planted", "-pplanted"]
EXPORTS = "--export=raw,chrome,speedscope,pprof,flamegraph,tasks-csv"


def test_no_file_of_a_run_has_a_planted_secret(lab):
    variables = {**EQUIPPED, "HF_TOKEN": "planted", "SLURM_JOB_NAME": "token=planted"}
    job = lab.target(sys.executable, "secretive.py", *ARGUMENTS, env=variables)
    run = lab.watch(job, 0.3, EXPORTS, "--label=db=pg://bob:planted@db")
    assert leaks.find(run, "planted") == {}

    # The search sees what is there, and that is all but the secrets.
    assert "-p *** -u *** *** *** --rate=5" in run.processes()[job.pid]["command"]
    assert {"texts", "report.html"} <= leaks.find(run, "len(headers)").keys()
    assert {"blocks", "timeline.pftrace"} <= leaks.find(run, "load postgres://").keys()
    assert leaks.find(run, "reads postgres")
    assert not leaks.find(run, "never_runs")
    assert leaks.find(lab.watch(job, 0.3, "--whole-source"), "planted").keys() == {
        "texts",
        "report.html",
    }
