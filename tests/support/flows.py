"""Running Metaflow's flows, and reading their runs."""

import sys

from support.clusters import EQUIPPED

MERGE = """if True:
    import json, sys, metaflow, profcoord
    from metaflow.cards import get_cards
    run = metaflow.Flow(sys.argv[1]).latest_run
    profcoord.metaflow.merge(run.pathspec, "merged")
    print(json.dumps({
        f"{step.id}/{task.id}": sorted(card.id for card in get_cards(task) if "<html" in card.get())
        for step in run for task in step
    }))
"""


def run_python(lab, *words, status=0, **variables):
    process = lab.start(sys.executable, *words, env={**EQUIPPED, "USER": "tester", **variables})
    output = process.stdout.read() + process.log()
    assert process.wait() == status, output
    return output
