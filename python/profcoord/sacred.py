"""Profiles Sacred and SEML experiments. As a command, fetches one's profile from MongoDB."""

from __future__ import annotations

import argparse
import contextlib
import functools
import os
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Any, Callable, Iterator

from profcoord._profile import Place, warning_that
from profcoord._programs import Error
from profcoord._recording import profile

__all__ = ["fetch", "hook"]

PREFIX = "profcoord-"  # of an artifact's name
FILES = {
    "report.html": "text/html",
    "profile.speedscope.json": "application/json",
    "summary.json": "application/json",
    "recording.sqlite": "application/vnd.sqlite3",
}


def hook(experiment: Any, **defaults: Any) -> None:
    """Adds `profcoord.enabled`, `.out` and `.rate` to an experiment's config. Any other entry there
    is an option of `profctl record`.

    >>> profcoord.sacred.hook(ex)
    """
    experiment.add_config(profcoord={"enabled": False, "out": "profiles", "rate": None, **defaults})

    # Sacred runs no post-run hook after a failure.
    def wrap_command(_run: Any, profcoord: dict[str, Any]) -> None:
        options, command = dict(profcoord), _run.main_function
        if str(options.pop("enabled")).strip().lower() not in ("true", "yes", "on", "1"):
            return

        @functools.wraps(command)
        def profiled(*arguments: Any) -> Any:
            with contextlib.ExitStack() as stack:
                with warning_that("is not recording"):
                    stack.enter_context(_profiling(_run, **options))
                return command(*arguments)

        _run.main_function = profiled

    experiment.pre_run_hook(wrap_command)


def _commit(run: Any) -> str | None:
    """SEML runs a copy of the sources, and notes the commit when the experiment is added."""
    noted = [(getattr(each, "run_entry", None) or {}).get("git") for each in run.observers]
    found: Any = next(filter(None, [*noted, *run.experiment_info.get("repositories", [])]), {})
    if not found.get("commit"):
        return None
    return str(found["commit"]) + "-dirty" * bool(found.get("dirty"))


@contextlib.contextmanager
def _before_termination(action: Callable[[], None]) -> Iterator[None]:
    """Slurm's time limit and scancel send SIGTERM, which ends Python with no clean-up."""

    def handle(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        action()
        signal.raise_signal(signal.SIGTERM)

    is_main = threading.current_thread() is threading.main_thread()
    if is_main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, handle)
    try:
        yield
    finally:
        if signal.getsignal(signal.SIGTERM) is handle:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


@contextlib.contextmanager
def _profiling(run: Any, out: Place, **options: Any) -> Iterator[None]:
    number = run._id or f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"
    name = f"{run.config.get('db_collection') or run.experiment_info['name']}-{number}"
    commit, owner = _commit(run), os.getpid()
    metadata = {"commit": commit} if commit else {}
    options["label"] = {**metadata, **options.get("label", {})}
    recording = profile(Path(out or "", name), **{**options, "export": "speedscope"})

    def finish() -> None:
        folder = recording.stop().path if os.getpid() == owner else None
        with warning_that(f"could not store {folder} with the experiment"):
            for file, kind in FILES.items() if folder else ():
                run.add_artifact(f"{folder}/{file}", PREFIX + file, metadata, kind)

    try:
        with _before_termination(finish):
            yield
    finally:
        finish()


def _open_collection(name: str, url: str | None) -> Any:
    if url:
        import pymongo

        return pymongo.MongoClient(url).get_default_database("sacred")[name]
    from seml.database import get_collection

    return get_collection(name)


def fetch(collection: str, experiment: int, out: Place = None, url: str | None = None) -> Path:
    """Writes the profile's files into a folder. With no URL, it asks SEML for the database."""
    import gridfs

    experiments = _open_collection(collection, url)
    found = experiments.find_one({"_id": experiment}, ["artifacts"])
    if not found:
        raise Error(f"{experiments.full_name} has no experiment {experiment}")
    # One that was rescheduled has several, and the last wins.
    stored = {each["name"]: each["file_id"] for each in found.get("artifacts", [])}
    if PREFIX + "recording.sqlite" not in stored:
        raise Error(f"experiment {experiment} has no profile; run it with profcoord.enabled=True")
    folder = Path(out or f"{collection}-{experiment}")
    if (folder / "recording.sqlite").exists():
        raise Error(f"{folder} holds a run already; choose another --out")
    folder.mkdir(0o700, parents=True, exist_ok=True)
    files = gridfs.GridFSBucket(experiments.database)
    for name in FILES:
        with (folder / f"{name}.part").open("wb") as file:
            files.download_to_stream(stored[PREFIX + name], file)
        os.replace(file.name, folder / name)
    return folder


def main() -> None:
    about = "Fetches an experiment's profile from MongoDB, and prints its folder."
    parser = argparse.ArgumentParser("python -m profcoord.sacred", description=about)
    parser.add_argument("collection", type=str.strip, help="Sacred's own is 'runs'")
    parser.add_argument("experiment", type=int, metavar="id")
    parser.add_argument("--out", metavar="RUN", help="default: COLLECTION-ID")
    parser.add_argument("--url", help="mongodb://HOST/DATABASE (default: SEML's database)")
    try:
        print(fetch(**vars(parser.parse_args())))
    except Exception as error:
        cure = "; install it, or give --url" if getattr(error, "name", "") == "seml" else ""
        sys.exit(f"profcoord: {error}{cure}")


if __name__ == "__main__":
    main()
