"""What `--with profcoord` does in each step, and a flow's steps on one timeline."""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path
from typing import Any, Iterator

from metaflow import Run, Task, current

import profcoord
from profcoord import _programs, _ship
from profcoord._metaflow_store import FIRST_COPY_SECONDS, Store
from profcoord._profile import Place, choose_folder, running, warning_that
from profcoord._result import Result

__all__ = ["merge"]

ARTIFACT = "profcoord_recording"


def files_for_steps() -> list[tuple[str, str]]:
    return [(str(path), name) for path, name in _ship.files("profagent", "profctl")]


class Step:
    def __init__(self, flow: Any, datastore: Any, attempt: int, options: dict[str, Any]) -> None:
        self._flow, store = flow, datastore.parent_datastore
        self._store = Store(store.TYPE, store.datastore_root, current.pathspec, str(attempt))
        # Or the step would hand on its parent's, and merge_artifacts() would find a conflict.
        setattr(flow, ARTIFACT, None)
        node = f"{current.step_name}/{current.task_id}" + f".{attempt}" * bool(attempt)
        name = f"profcoord-{current.flow_name}-{current.run_id}-{node}-".replace("/", "-")
        self._folder = Path(tempfile.mkdtemp(prefix=name))
        self._profile = profcoord.profile(self._folder, node=node, **options)
        self._keeper = self._store.start_keeper(self._folder) if self._profile in running else None

    def finish(self) -> None:
        try:
            if self._profile.stop().path:
                setattr(self._flow, ARTIFACT, (self._folder / "recording.sqlite").read_bytes())
                self._store.save_card("profile", self._folder)
                if self._profile.summary["seconds"] >= FIRST_COPY_SECONDS:
                    self._store.save_copy(b"")  # A datastore cannot delete.
            shutil.rmtree(self._folder)
        finally:
            if self._keeper:
                self._keeper.close()


def _store_of(task: Any, attempt: int) -> Store:
    facts = task.metadata_dict
    return Store(facts["ds-type"], facts["ds-root"], task.pathspec, str(attempt))


def _recordings(tasks: list[Any]) -> Iterator[bytes]:
    seen = set()  # A step that is not profiled has its parent's artifact.
    for task in tasks:
        for attempt in range(task.current_attempt + 1):
            try:
                artifact = Task(task.pathspec, attempt=attempt, _namespace_check=False)[ARTIFACT]
            except KeyError:  # It was killed, is still running, or was not profiled.
                if "ds-root" in task.metadata_dict:
                    yield _store_of(task, attempt).load_copy()
                continue
            if artifact.sha not in seen:
                seen.add(artifact.sha)
                yield artifact.data


def merge(run: Any, out: Place = None, **options: Any) -> Result:
    """Puts every attempt of a run's tasks on one timeline, and its page on the last task as a card.
    It takes a Run or "Flow/ID". The options are those of `profctl merge`.

    >>> profcoord.metaflow.merge(Flow("Train").latest_run, "run/").findings
    """
    run = Run(run, _namespace_check=False) if isinstance(run, str) else run
    tasks = sorted((task for step in run for task in step), key=lambda task: task.created_at)
    folder = choose_folder(out)
    with tempfile.TemporaryDirectory() as scratch:
        for number, recording in enumerate(filter(None, _recordings(tasks))):
            Path(scratch, str(number)).mkdir()
            Path(scratch, str(number), "recording.sqlite").write_bytes(recording)
        parts = sorted(Path(scratch).iterdir())
        if not parts:
            raise _programs.Error(f"{run.pathspec} has no recordings; run it --with profcoord")
        _programs.profctl("merge", *parts, out=folder, **options)
    with warning_that("made no card of the merged run"):
        _store_of(tasks[-1], 0).save_card("whole_run", folder)
    return Result.read(folder)
