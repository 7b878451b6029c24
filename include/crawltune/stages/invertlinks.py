"""Invertlinks. LinkDBA turns new rounds' outlinks into inlinks by bucket; LinkDBB merges them into the `link` table."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, partial

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.engines.context import Context
from crawltune.engines.contract import Job, Shuffle, Task
from crawltune.engines.params import Params, count_output, count_written, tables_of
from crawltune.model.fetching import Outcome
from crawltune.model.files import LinkFile, ParsedFile, TableFiles
from crawltune.model.page import LIVE, Status
from crawltune.storage import parquet
from crawltune.storage.catalog.manifest import Segment, Stage
from crawltune.storage.catalog.snapshot import Snapshot
from crawltune.storage.fs import Files
from crawltune.storage.schemas import LINK, url_buckets
from crawltune.storage.tables.buckets import Bucket
from crawltune.storage.tables.links import TOMBSTONES
from crawltune.support import batches

# Under this key go the pages that were fetched again, with the round: links from their earlier copies are out of date.
_REFETCHED = -1
_SUPERSEDING = [Outcome.SUCCESS, Outcome.REDIRECT, Outcome.GONE]
# URLs whose row says otherwise than their attempts: an unconfirmed loss, or a pruned copy of a page that is lost.
_OVERRULED = pa.schema({"url": pa.string(), "is_live": pa.bool_()})
_IS_LOSS = pc.field("refetch") & pc.field("outcome").isin([Outcome.REDIRECT, Outcome.GONE])
# Beside outlinks, so that a missing file or a broken link leads back to the pages that need it.
_ANCHORS = {"outlinks": "anchors", "assets": None, "other_links": "other_anchors"}
_READ = ("url", "outcome", "refetch", *_ANCHORS, *filter(None, _ANCHORS.values()))
_INLINK = pa.schema([("bucket", pa.int32()), *LINK])
_CURRENT = """
    SELECT * FROM stored ANTI JOIN refetched ON stored.source = refetched.url
    UNION ALL
    SELECT * FROM found ANTI JOIN refetched ON found.source = refetched.url AND found.round < refetched.round
    ORDER BY url
"""


class _RoundFile(ParsedFile):
    round: int


class _Merge(Bucket):
    """Its `rows` are the most to be rewritten: none if the bucket's first links are complete as they are."""

    found: LinkFile | None


class _InvertParams(Params):
    overruled: str | None  # a file of _OVERRULED


class _MergeParams(Params):
    refetched: LinkFile | None
    is_later: bool  # than all stored links, unlike a round that was parsed again


def _inlinks(pages: pa.Table, kind: str, number: pa.Scalar, buckets: int) -> pa.Table:
    lists = pages[kind].combine_chunks()
    targets = lists.flatten()
    anchors = _ANCHORS[kind]
    return pa.table(
        {
            "bucket": url_buckets(targets, buckets),
            "url": targets,
            "source": pages["url"].take(pc.list_parent_indices(lists)),
            "anchor": pc.list_flatten(pages[anchors]) if anchors else pa.repeat("", len(targets)),
            "round": pa.repeat(number, len(targets)),
        }
    )


def _counted(task: Task[_InvertParams, LinkFile]) -> pc.Expression:
    if not task.params.overruled:
        return pc.scalar(True)
    rows = batches.gather(parquet.read(task.files, task.params.overruled, _OVERRULED), _OVERRULED)
    live, lost = (rows.filter(pc.field("is_live") == each)["url"].combine_chunks() for each in (True, False))
    is_copy = pc.field("outcome") == Outcome.SUCCESS.value
    return ~((_IS_LOSS & pc.field("url").isin(live)) | (is_copy & pc.field("url").isin(lost)))


def _invert(task: Task[_InvertParams, LinkFile], splits: list[_RoundFile]) -> Iterator[pa.Table]:
    counted = _counted(task)
    for split in splits:
        number = pa.scalar(split.round, pa.int32())
        for attempts in tables_of(task).texts.scan(split, _READ):
            task.counters["input_records"] += len(attempts)
            pages = attempts.filter(counted) if task.params.overruled else attempts
            for kind in _ANCHORS:
                if pages[kind].null_count < len(pages):
                    yield _inlinks(pages, kind, number, task.params.setup.buckets)
            again = pages["url"].filter(pc.and_(pages["refetch"], pc.is_in(pages["outcome"], pa.array(_SUPERSEDING))))
            key = pa.repeat(pa.scalar(_REFETCHED, pa.int32()), len(again))
            yield pa.table({"bucket": key, "url": again, "round": pa.repeat(number, len(again))})


def _write_inlinks(task: Task[_InvertParams, LinkFile], bucket: int, links: Iterator[pa.Table]) -> None:
    task.outputs.append(count_output(task, tables_of(task).links.write(bucket, links, task.attempt)))


def _rewritten(task: Task[_MergeParams, LinkFile], split: _Merge) -> LinkFile:
    table = tables_of(task).links
    with batches.spilling_database(task.scratch) as database:
        database.register("stored", batches.reader(table.scan(None, [split.bucket]), LINK))
        for name, file in (("found", split.found), ("again", task.params.refetched)):
            database.register(name, batches.reader(parquet.read(task.files, file.path, LINK) if file else (), LINK))
        database.execute("CREATE TEMPORARY TABLE refetched AS SELECT url, round FROM again")
        return table.write(split.bucket, batches.query(database, _CURRENT, LINK), task.attempt)


def _tombstones(files: Files, refetched: LinkFile | None) -> pa.Table:
    tables = parquet.read(files, refetched.path, LINK, ("url", "round")) if refetched else ()
    return batches.gather((table.rename_columns(TOMBSTONES.names) for table in tables), TOMBSTONES)


def _merge(task: Task[_MergeParams, LinkFile], splits: list[_Merge]) -> None:
    table = tables_of(task).links
    refetched = task.params.refetched
    tombstones = cache(partial(_tombstones, task.files, refetched))
    for split in splits:
        task.counters["input_records"] += split.rows
        found = [split.found] if split.found else []
        if found and not split.rows:
            task.outputs += found
        elif task.params.is_later and table.takes_deltas(split.bucket, refetched.rows if refetched else 0):
            task.outputs += count_written(task, table.add(split.bucket, found, tombstones(), task.attempt))
        else:
            task.outputs.append(count_output(task, _rewritten(task, split)))


LINK_DB_A = Job("LinkDBA", _invert, Shuffle(_INLINK, "bucket", ("url",), _write_inlinks))
LINK_DB_B = Job("LinkDBB", _merge)


def _merges(stored: list[Bucket], found: dict[int, LinkFile], is_refetched: bool) -> Iterator[_Merge]:
    old = {each.bucket: each for each in stored}
    for bucket in found.keys() | (old.keys() if is_refetched else ()):
        sides = [side for side in (old.get(bucket), found.get(bucket)) if side]
        rows = sum(side.rows for side in sides) if is_refetched or len(sides) > 1 else 0
        yield _Merge(bucket, rows, sum(side.bytes for side in sides), found.get(bucket))


def _overruled(snapshot: Snapshot, segments: list[Segment], folder: str) -> str | None:
    with_losses = (each for each in segments if each.outcomes.keys() & {Outcome.REDIRECT, Outcome.GONE})
    attempts = (
        t for each in with_losses for f in each.parsed for t in snapshot.texts.scan(f, ("url", "outcome", "refetch"))
    )
    losses = pa.chunked_array(
        [c for rows in attempts for c in rows.filter(_IS_LOSS)["url"].chunks], pa.string()
    ).unique()
    pruned = pa.array([file.path for each in segments if each.is_pruned for file in each.parsed], pa.string())
    if not (len(losses) or len(pruned)):
        return None
    is_live = pc.field("status").isin(LIVE)
    has_no_links = pc.field("status").isin([Status.GONE, Status.REDIRECT])
    wanted = (is_live & pc.field("url").isin(losses)) | (has_no_links & pc.field("text_file").isin(pruned))
    buckets = None if len(pruned) else url_buckets(losses, snapshot.manifest.buckets).unique().to_pylist()
    found = (rows.filter(wanted) for rows in snapshot.pages.tried(("url", "status", "text_file"), buckets))
    rows = (pa.table([each["url"], pc.is_in(each["status"], pa.array(LIVE))], schema=_OVERRULED) for each in found)
    return parquet.write(snapshot.files, f"{folder}/overruled.parquet", _OVERRULED, rows).path


def invertlinks(context: Context, segments: list[Segment]) -> None:
    setup = context.setup(segments[-1].round)
    snapshot = context.writer.snapshot
    splits = [_RoundFile(f.path, f.rows, f.bytes, f.outlinks, each.round) for each in segments for f in each.parsed]
    links = sum(split.outlinks for split in splits)
    with context.work_folder() as folder:
        inverting = _InvertParams(setup, _overruled(snapshot, segments, folder))
        inverted = context.submit(LINK_DB_A, inverting, splits, emitted=links, keys=len(snapshot.pages.buckets))
    found = {file.bucket: file for file in inverted.outputs}
    params = _MergeParams(setup, found.pop(_REFETCHED, None), not any(each.earlier_parsed for each in segments))
    merged = context.submit(LINK_DB_B, params, list(_merges(snapshot.links.buckets, found, bool(params.refetched))))
    with context.writer.commit() as draft:
        draft.tables.replace([TableFiles(link=merged.outputs)])
        for segment in segments:
            draft.segment(segment.round).stage = Stage.INVERTED
    context.writer.sweep_tables()
