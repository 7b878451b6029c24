"""Shorten: a stored page that has come closer to a seed passes that on to its links, with no request."""

from __future__ import annotations

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.engines.context import Context
from crawltune.engines.contract import Job, Shuffle, Task
from crawltune.engines.params import Params, count_written, tables_of
from crawltune.model.files import TableFiles
from crawltune.model.page import LIVE, Page, Status
from crawltune.policy.distances import with_hops
from crawltune.storage.archive.texts import TEXT_PLACE
from crawltune.storage.catalog.removals import without_removed
from crawltune.storage.schemas import url_buckets
from crawltune.storage.tables.buckets import Bucket
from crawltune.storage.tables.merging import Mask
from crawltune.support import batches

# A row without `hops` says that its page has passed them on.
_DISTANCE = pa.schema({"bucket": pa.int32(), "url": pa.string(), "hops": pa.int32()})
_COLUMNS = ("url", "hops", "status", "redirect_to", "error", *TEXT_PLACE)


def _distances(task: Task[Params, TableFiles], pages: pa.Table) -> Iterator[pa.Table]:
    yield pages.select(["url"])
    followed = pages.filter((pc.field("status") == Status.REDIRECT.value) & pc.field("error").is_null())
    yield pa.table({"url": followed["redirect_to"], "hops": followed["hops"]})
    for rows in tables_of(task).texts.join([pages.filter(pc.field("status").isin(LIVE))], ["outlinks"], task.scratch):
        links = rows["outlinks"].combine_chunks()
        hops = pc.add(rows["hops"], pa.scalar(1, pa.int32())).take(pc.list_parent_indices(links))
        yield pa.table({"url": links.flatten(), "hops": hops})


def _pass_on(task: Task[Params, TableFiles], splits: list[Bucket]) -> Iterator[pa.Table]:
    setup = task.params.setup
    for pages in tables_of(task).pages.marked("closer", _COLUMNS, [split.bucket for split in splits]):
        task.counters["input_records"] += len(pages)
        for found in _distances(task, pages):
            rows = without_removed(found, setup.rules.removed)
            buckets = url_buckets(rows["url"].combine_chunks(), setup.buckets)
            yield batches.conform(rows.append_column("bucket", buckets), _DISTANCE)


def _change(pages: pa.Table, own: pa.Table, _: Mask) -> pa.Table:
    is_done = pc.is_in(pages["url"], own["url"].filter(pc.is_null(own["hops"])))
    least = own.group_by("url", use_threads=False).aggregate([("hops", "min")])
    cleared = batches.with_columns(pages, closer=pc.if_else(is_done, None, pages["closer"]))
    return with_hops(cleared, least["hops_min"].take(pc.index_in(pages["url"], least["url"])))


def _merge(task: Task[Params, TableFiles], bucket: int, distances: Iterator[pa.Table]) -> None:
    setup = task.params.setup
    blank = Page("", next_fetch_time=setup.run.due_from, fetch_interval=setup.settings.rounds.default_interval)
    written = tables_of(task).pages.apply(bucket, distances, _change, blank, task.attempt, setup.run.number)
    task.outputs.append(TableFiles(count_written(task, written)))


SHORTEN = Job("Shorten", _pass_on, Shuffle(_DISTANCE, "bucket", ("url",), _merge))


def shorten(context: Context) -> bool:
    """Takes the news one link further. Returns whether there was any."""
    table = context.writer.snapshot.pages
    if not (buckets := [each for each in table.buckets if any(table.marked("closer", ["hops"], [each.bucket]))]):
        return False
    params = Params(context.setup(context.writer.manifest.last_round))
    written = context.submit(SHORTEN, params, buckets, **context.table_workload()).outputs
    with context.writer.commit() as draft:
        draft.tables.replace(written)
    return True
