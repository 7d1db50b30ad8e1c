"""What a step keeps in Metaflow's datastore beside its artifacts: its card, and a copy of its
recording in case it is killed. As a program, it saves that copy."""

from __future__ import annotations

import io
import os
import shutil
import sys
import tempfile
import time
import uuid
from pathlib import Path
from typing import Any, NamedTuple

from metaflow.datastore import FlowDataStore
from metaflow.metaflow_config import CARD_SUFFIX
from metaflow.plugins import DATASTORES
from metaflow.plugins.cards.card_datastore import CardDatastore

from profcoord import _programs
from profcoord._profile import START_SECONDS
from profcoord._subprocess import Subprocess

FIRST_COPY_SECONDS = 60
# A shell waits, since a second Python would take memory from a step that may be short of it.
# It copies at growing intervals, in case the whole container is killed, and when the step has gone.
KEEPER = """
seconds=$1 folder=$2; shift 2
trap 'state=killed' TERM
state=live; echo ready >&2
while [ $state = live ]; do
    sleep $seconds & wait $! || kill $!
    [ -d "$folder" ] && "$@" "$folder" live
    seconds=$((seconds + seconds / 4))
done
[ -d "$folder" ] && exec "$@" "$folder" killed
"""


class Store(NamedTuple):
    """Of one attempt of a task."""

    kind: str
    root: str
    pathspec: str
    attempt: str

    @property
    def _storage(self) -> Any:
        return next(each for each in DATASTORES if self.kind == each.TYPE)

    @property
    def _copy_path(self) -> str:
        return f"{CARD_SUFFIX}/profcoord/{self.pathspec}/{self.attempt}.sqlite"

    def save_card(self, card_id: str, folder: Path) -> None:
        """Metaflow's own @card would skip a step that failed. Its client looks under the
        datastore's root, and its commands under the cards' root, which may be set apart."""
        page, name = (folder / "report.html").read_text(encoding="utf-8"), uuid.uuid4().hex
        roots = {os.path.join(self.root, CARD_SUFFIX)}
        if self.kind != "local":
            roots.add(CardDatastore.get_storage_root(self.kind))
        for root in filter(None, roots):
            flow = self.pathspec.split("/")[0]
            store = FlowDataStore(flow, None, storage_impl=self._storage, ds_root=root)
            CardDatastore(store, self.pathspec).save_card(name, "profcoord", page, card_id=card_id)

    def save_copy(self, recording: bytes) -> None:
        files = [(self._copy_path, io.BytesIO(recording))]
        self._storage(self.root).save_bytes(files, overwrite=True)

    def load_copy(self) -> bytes:
        with self._storage(self.root).load_bytes([self._copy_path]) as found:
            return b"".join(Path(file).read_bytes() for _, file, _ in found if file)

    def start_keeper(self, folder: Path) -> Subprocess:
        """Remove the folder before it is closed."""
        saver = [sys.executable, "-m", __name__, *self]
        command = ["/bin/sh", "-c", KEEPER, "sh", str(FIRST_COPY_SECONDS), str(folder), *saver]
        keeper = Subprocess(command, {"PYTHONPATH": os.pathsep.join(sys.path)})
        keeper.wait_for("ready", START_SECONDS)
        return keeper


def _copy_live_run(store: Store, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        _programs.profctl("merge", folder, out=scratch)
        store.save_copy(Path(scratch, "recording.sqlite").read_bytes())


def _keep_killed_run(store: Store, folder: Path) -> None:
    deadline = time.monotonic() + _programs.PATIENCE_SECONDS
    while not (folder / "summary.json").exists() and time.monotonic() < deadline:
        time.sleep(0.1)
    store.save_card("profile", folder)
    store.save_copy((folder / "recording.sqlite").read_bytes())
    shutil.rmtree(folder)


if __name__ == "__main__":
    *place, run, state = sys.argv[1:]
    {"live": _copy_live_run, "killed": _keep_killed_run}[state](Store(*place), Path(run))
