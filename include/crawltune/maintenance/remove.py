"""Remove: takes URLs out of the tables, with the links from and to them."""

from __future__ import annotations

import time
from collections.abc import Iterator
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.engines.context import Context
from crawltune.engines.contract import Job, Task
from crawltune.engines.params import Params, count_written, tables_of
from crawltune.model.files import TableFiles
from crawltune.policy.documents import COLUMNS, are_documents
from crawltune.storage.catalog.removals import is_removed, without_removed
from crawltune.storage.history.changes import forget_changes
from crawltune.storage.history.removed import write_tombstones
from crawltune.storage.schemas import WEBPAGE, part_of
from crawltune.storage.tables.buckets import Bucket
from crawltune.support import batches

_LEAVING = part_of(WEBPAGE, ("url", "host", *COLUMNS))


def _remove(task: Task[Params, TableFiles], splits: list[Bucket]) -> None:
    setup = task.params.setup
    removal = setup.rules.removed
    tables = tables_of(task)

    def links(bucket: int) -> Iterator[pa.Table]:
        return (
            without_removed(without_removed(t, removal), removal, "source") for t in tables.links.scan(None, [bucket])
        )

    def leaving(bucket: int) -> Iterator[pa.Table]:
        for rows in tables.pages.tried(_LEAVING.names, [bucket]):
            was_delivered = pc.or_(are_documents(rows), pc.is_valid(rows["revise_time"]))
            yield rows.filter(pc.and_(was_delivered, is_removed(rows["url"], removal)))

    for split in splits:
        task.counters["input_records"] += split.rows
        name = f"{split.bucket:05d}-{task.attempt}"
        write_tombstones(task.files, name, batches.gather(leaving(split.bucket), _LEAVING), time.time())
        pages = (without_removed(rows, removal) for rows in tables.pages.scan(None, [split.bucket]))
        written = TableFiles(
            count_written(task, tables.pages.replace(split.bucket, pages, task.attempt, setup.run.number))
        )
        if tables.links.files_of(split.bucket):
            written.link.append(tables.links.write(split.bucket, links(split.bucket), task.attempt))
        if split.bucket in tables.hosts.buckets_for(removal.hosts):
            stays = ~pc.field("host").isin(list(removal.hosts))
            hosts = (rows.filter(stays) for rows in tables.hosts.scan(None, [split.bucket]))
            written.host.append(tables.hosts.write(split.bucket, hosts, task.attempt))
            templates = (rows.filter(stays) for rows in tables.templates.scan(None, [split.bucket]))
            written.template.append(tables.templates.write(split.bucket, templates, task.attempt))
        task.outputs.append(written)


REMOVE = Job("Remove", _remove)


def remove(context: Context) -> None:
    """All that the rules count as removed."""
    params = Params(context.setup(context.writer.manifest.last_round))
    written = context.submit(REMOVE, params, context.writer.snapshot.pages.buckets).outputs
    with context.writer.commit() as draft:
        draft.tables.replace(written)
        draft.tables.check = []  # it may name them, and the next run makes it anew
    forget_changes(context.writer.files, partial(without_removed, removal=context.rules.removed))
