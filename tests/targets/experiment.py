"""A SEML experiment, or with SACRED_URL a plain Sacred one. `ending` says how it ends."""

import os
import signal
import sys
import time

import sacred
import seml

sys.path.append(os.environ["PACKAGE"])  # SEML replaces PYTHONPATH.
import profcoord  # noqa: E402

if "SACRED_URL" in os.environ:
    ex = sacred.Experiment("plain")
    ex.observers.append(sacred.observers.MongoObserver(os.environ["SACRED_URL"], "plain"))
else:
    ex = seml.Experiment("planted")
profcoord.sacred.hook(ex)
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell may have had it ignored.


def train(seconds):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        pass


@ex.automain
def main(ending):
    train(0.5)
    if ending.startswith("SIG"):
        print("waiting", flush=True)
        train(60)
    assert ending != "fail"
    return {"loss": 1}
