"""A run as Arrow tables. All of it comes through `profctl`, the stored format's one reader."""

from __future__ import annotations

import glob
import json
import os
import subprocess
import tempfile
import warnings
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Iterator
from urllib.parse import quote

import pyarrow
import pyarrow.compute
import pyarrow.json
import pyarrow.parquet

from profcoord import _programs

BATCH_BYTES = 16 << 20  # of JSON
TEXT, NUMBER, INTEGER = pyarrow.string(), pyarrow.float64(), pyarrow.int64()
WHERE_AND_WHEN = {"node": TEXT, "pid": INTEGER, "role": TEXT, "start": NUMBER, "seconds": NUMBER}
OF_A_STACK = {"function": TEXT, "file": TEXT, "line": INTEGER, "stack": pyarrow.list_(TEXT)}
COLUMNS = {
    "samples": {
        "tid": INTEGER,
        **dict.fromkeys(["thread", "task", "task_group", "state"], TEXT),
        "growth_bytes": INTEGER,
    },
    "tasks": {
        **dict.fromkeys(["task", "task_group", "source"], TEXT),
        "cpu_seconds": NUMBER,
        **dict.fromkeys(["min_memory_bytes", "max_memory_bytes", "added_memory_bytes"], INTEGER),
        "overlapping_tasks": INTEGER,
        "gpu_seconds": NUMBER,
        "max_gpu_memory_bytes": INTEGER,
        "suspended_seconds": NUMBER,
    },
    "counters": {**dict.fromkeys(["name", "gpu", "unit"], TEXT), "value": NUMBER, "limit": NUMBER},
}


@contextmanager
def output_of(*arguments: str) -> Iterator[IO[bytes]]:
    """profctl's. To leave early ends it."""
    command = [_programs.find("profctl"), *arguments]
    with tempfile.TemporaryFile() as log:
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as profctl:
            assert profctl.stdout
            try:
                yield profctl.stdout
            except BaseException:
                profctl.kill()
                raise
        log.seek(0)
        message = log.read().decode(errors="replace").strip()
    if profctl.returncode == _programs.INCOMPLETE:
        warnings.warn(message, stacklevel=2)
    elif profctl.returncode:
        raise _programs.Error(message or f"profctl ended with status {profctl.returncode}")


class Stacks:
    """profctl describes a stack only in the first row that has it, and numbers them in order."""

    COLUMNS = {**OF_A_STACK, "stack": pyarrow.dictionary(pyarrow.int32(), TEXT)}

    def __init__(self) -> None:
        self.known: list[pyarrow.Table] = []

    def fill_in(self, rows: pyarrow.Table) -> pyarrow.Table:
        new = rows.select(list(OF_A_STACK)).filter(rows["stack"].is_valid())
        frames = pyarrow.compute.binary_join(new["stack"], "\n")
        self.known.append(new.drop(["stack"]).append_column("stack", frames))
        numbers = rows["stack_number"].combine_chunks().dictionary_encode()
        used = pyarrow.concat_tables(self.known).take(numbers.dictionary).combine_chunks()
        rows = rows.drop([*OF_A_STACK, "stack_number"])
        for name in ["function", "file", "line"]:
            rows = rows.append_column(name, used[name].take(numbers.indices))
        # Two stacks can read alike, and pandas wants each category once.
        texts = used["stack"].chunk(0).dictionary_encode()
        return rows.append_column("stack", texts.take(numbers.indices))


class Run:
    """See profcoord.load()."""

    def __init__(self, path: str | os.PathLike[str], selectors: dict[str, Any]) -> None:
        self.path = Path(path).absolute()
        self._selectors = selectors

    def __repr__(self) -> str:
        return f"profcoord.load({str(self.path)!r})"

    def samples(self) -> pyarrow.RecordBatchReader:
        """A row for each range of time in which a thread looked the same."""
        return self._read("samples")

    def tasks(self) -> pyarrow.RecordBatchReader:
        """A row for each time that a task ran."""
        return self._read("tasks")

    def counters(self) -> pyarrow.RecordBatchReader:
        """A row for each reading of a node, process or GPU."""
        return self._read("counters")

    def report(self, *options: str) -> dict[str, Any]:
        """What `profctl report --json` gives, findings included."""
        with output_of("report", "--json", *self._arguments(), *options) as output:
            text = output.read()
        report: dict[str, Any] = json.loads(text)
        return report

    def nodes(self) -> list[str]:
        """Those that were sampled."""
        coverage = self.report("--quick", "--by=node")["coverage"]
        return [node["node"] for node in coverage if node["covered_seconds"]]

    def to_parquet(self, folder: str | os.PathLike[str]) -> None:
        """Writes FOLDER/TABLE/node=NAME/part-0.parquet. The folder must be new or empty."""
        if os.path.isdir(folder) and os.listdir(folder):
            raise FileExistsError(f"{folder} is not empty, and its files would mix with this run's")
        for node in self.nodes():
            part = Run(self.path, {**self._selectors, "node": glob.escape(node)})
            for table in COLUMNS:
                path = Path(folder, table, f"node={quote(node, safe='')}", "part-0.parquet")
                write_parquet(part._read(table), path)

    def _arguments(self) -> list[str]:
        return [str(self.path), *_programs.flags(self._selectors)]

    def _read(self, table: str) -> pyarrow.RecordBatchReader:
        columns = {**WHERE_AND_WHEN, **COLUMNS[table]}
        if table != "samples":
            chunks = self._parse(table, columns)
        else:
            sent = {**columns, **OF_A_STACK, "stack_number": INTEGER}
            chunks = map(Stacks().fill_in, self._parse(table, sent))
            columns.update(Stacks.COLUMNS)
        batches = (batch for chunk in chunks for batch in chunk.combine_chunks().to_batches())
        return pyarrow.RecordBatchReader.from_batches(pyarrow.schema(columns), batches)

    def _parse(self, table: str, columns: dict[str, Any]) -> Iterator[pyarrow.Table]:
        options = pyarrow.json.ParseOptions(pyarrow.schema(columns), False, "ignore")
        with output_of("rows", *self._arguments(), "--of", table) as output:
            while lines := output.read(BATCH_BYTES) + output.readline():
                whole = pyarrow.json.ReadOptions(block_size=len(lines))
                yield pyarrow.json.read_json(pyarrow.BufferReader(lines), whole, options)


def write_parquet(reader: pyarrow.RecordBatchReader, path: Path) -> None:
    """The folder's name has the node. A file that is being written has a name that readers skip."""
    path.parent.mkdir(parents=True)
    draft = path.with_name("_draft")
    schema = reader.schema.remove(reader.schema.get_field_index("node"))
    with pyarrow.parquet.ParquetWriter(draft, schema, compression="zstd") as writer:
        for batch in reader:
            writer.write_table(pyarrow.Table.from_batches([batch]).drop(["node"]))
    draft.rename(path)
