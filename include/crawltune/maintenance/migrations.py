"""Upgrade: converts a folder to the newest format. Large buckets are written anew, and one commit names them all."""

from __future__ import annotations

from msgspec.structs import replace

from crawltune.engines.context import Context
from crawltune.engines.contract import Job, Task
from crawltune.engines.params import Params, count_written, tables_of
from crawltune.model.files import TableFiles
from crawltune.storage.catalog.manifest import FORMAT
from crawltune.storage.tables.buckets import Bucket
from crawltune.storage.tables.layers import Sizes


def _convert(task: Task[Params, TableFiles], splits: list[Bucket]) -> None:
    table = tables_of(task).pages
    for split in splits:
        task.counters["input_records"] += split.rows
        task.advance(split.rows)
        rows = table.scan(None, [split.bucket])
        written = table.replace(split.bucket, rows, task.attempt, task.params.setup.run.number)
        task.outputs.append(TableFiles(count_written(task, written)))


UPGRADE = Job("Upgrade", _convert)


def upgrade(context: Context) -> None:
    manifest = context.writer.manifest
    if manifest.format == FORMAT:
        return
    small = Sizes(context.settings.storage.part_rows).small
    large = [each for each in context.writer.snapshot.pages.buckets if each.rows > small]
    params = Params(replace(context.setup(manifest.last_round), format=FORMAT))
    written = context.submit(UPGRADE, params, large, progress=True).outputs if large else []
    with context.writer.commit() as draft:
        draft.tables.replace(written)
        draft.format = FORMAT
    context.writer.sweep_tables()  # what a killed attempt wrote is as large as the table
