"""What every task of a crawl is told."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec import Struct

from crawltune.config import Settings
from crawltune.engines.contract import Task
from crawltune.model.files import DataFile, TableFiles
from crawltune.model.run import Run
from crawltune.model.values import Value
from crawltune.storage.catalog.snapshot import Tables
from crawltune.urls.rules import UrlRules

if TYPE_CHECKING:
    import pyarrow as pa

    from crawltune.storage.tables.buckets import Bucket


class Setup(Struct, dict=True):
    given: dict[str, Value]
    rules: UrlRules
    tables: TableFiles  # as of the last commit
    buckets: int
    round: int
    run: Run

    @cached_property
    def settings(self) -> Settings:
        return Settings(self.given)


class Params(Struct):
    """A job that needs more has a subclass."""

    setup: Setup


class WorkParams(Params):
    folder: str  # for files that only the next job reads


P = TypeVar("P", bound=Params)
F = TypeVar("F", bound=DataFile)


def tables_of(task: Task[P, Any]) -> Tables:
    setup = task.params.setup
    return Tables(task.files, setup.tables, setup.buckets, setup.settings.storage.part_rows)


def count_output(task: Task[Any, Any], file: F) -> F:
    task.counters.update(output_records=file.rows, output_bytes=file.bytes)
    return file


def count_written(task: Task[Any, Any], listed: list[F]) -> list[F]:
    """Of a bucket's next files, some may be carried forward."""
    return [count_output(task, file) if task.attempt in file.path else file for file in listed]


def rewrite_pages(task: Task[P, TableFiles], splits: list[Bucket], change: Callable[[pa.Table], pa.Table]) -> None:
    """Writes these buckets of `webpage` anew."""
    table = tables_of(task).pages
    for split in splits:
        task.counters["input_records"] += split.rows
        rows = map(change, table.scan(None, [split.bucket]))
        written = table.replace(split.bucket, rows, task.attempt, task.params.setup.run.number)
        task.outputs.append(TableFiles(count_written(task, written)))
