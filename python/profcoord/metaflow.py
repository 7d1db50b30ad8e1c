"""What `--with profcoord` does in each step, and a flow's steps on one timeline."""

from __future__ import annotations

import os
import shutil
import tempfile
import uuid
from pathlib import Path
from typing import Any, Iterator

from metaflow import Run, Task, current
from metaflow.datastore import FlowDataStore
from metaflow.metaflow_config import CARD_SUFFIX
from metaflow.plugins import DATASTORES
from metaflow.plugins.cards.card_datastore import CardDatastore

import profcoord
from profcoord import _parcel, _programs
from profcoord._profile import Place, choose_folder, warning_that
from profcoord._result import Result

__all__ = ["merge"]

ARTIFACT = "profcoord_recording"


def files_for_steps() -> list[tuple[str, str]]:
    return [(str(path), name) for path, name in _parcel.files("profagent", "profctl")]


def _save_card(kind: str, root: str, pathspec: str, card_id: str, folder: Path) -> None:
    """Where Metaflow's client looks. Its own @card would skip a step that failed."""
    storage = next(each for each in DATASTORES if kind == each.TYPE)
    flow, place = pathspec.split("/")[0], os.path.join(root, CARD_SUFFIX)
    cards = CardDatastore(FlowDataStore(flow, None, storage_impl=storage, ds_root=place), pathspec)
    page = (folder / "report.html").read_text(encoding="utf-8")
    cards.save_card(uuid.uuid4().hex, "profcoord", page, card_id=card_id)


class Step:
    def __init__(self, flow: Any, datastore: Any, attempt: int, options: dict[str, Any]) -> None:
        self._flow, self._store = flow, datastore.parent_datastore
        # Or the step would hand on its parent's, and merge_artifacts() would find a conflict.
        setattr(flow, ARTIFACT, None)
        node = f"{current.step_name}/{current.task_id}" + f".{attempt}" * bool(attempt)
        # If the step is killed, the run stays here.
        name = f"profcoord-{current.flow_name}-{current.run_id}-{node}-".replace("/", "-")
        self._folder = Path(tempfile.mkdtemp(prefix=name))
        self._profile = profcoord.profile(self._folder, node=node, **options)

    def finish(self) -> None:
        if self._profile.stop().path:
            setattr(self._flow, ARTIFACT, (self._folder / "recording.sqlite").read_bytes())
            store = self._store.TYPE, self._store.datastore_root
            _save_card(*store, current.pathspec, "profile", self._folder)
        shutil.rmtree(self._folder)


def _recordings(tasks: list[Any]) -> Iterator[Any]:
    for task in tasks:
        for attempt in range(task.current_attempt + 1):
            try:
                yield Task(task.pathspec, attempt=attempt, _namespace_check=False)[ARTIFACT]
            except KeyError:  # It was killed, is still running, or was not profiled.
                continue


def merge(run: Any, out: Place = None, **options: Any) -> Result:
    """Puts every attempt of a run's tasks on one timeline, and its page on the last task as a card.
    It takes a Run or "Flow/ID". The options are those of `profctl merge`.

    >>> profcoord.metaflow.merge(Flow("Train").latest_run, "run/").findings
    """
    run = Run(run, _namespace_check=False) if isinstance(run, str) else run
    tasks = sorted((task for step in run for task in step), key=lambda task: task.created_at)
    folder = choose_folder(out)
    with tempfile.TemporaryDirectory() as scratch:
        # A step that is not profiled has its parent's artifact.
        for artifact in {each.sha: each for each in _recordings(tasks)}.values():
            recording = artifact.data
            if recording:
                Path(scratch, artifact.sha).mkdir()
                Path(scratch, artifact.sha, "recording.sqlite").write_bytes(recording)
        parts = sorted(Path(scratch).iterdir())
        if not parts:
            raise _programs.Error(f"{run.pathspec} has no recordings; run it --with profcoord")
        _programs.profctl("merge", *parts, out=folder, **options)
    with warning_that("made no card of the merged run"):
        facts = tasks[-1].metadata_dict
        _save_card(facts["ds-type"], facts["ds-root"], tasks[-1].pathspec, "whole_run", folder)
    return Result.read(folder)
