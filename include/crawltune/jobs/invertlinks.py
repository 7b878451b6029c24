"""Invertlinks. LinkDBA turns new rounds' outlinks into inlinks by bucket; LinkDBB merges them into the `link` table."""

from __future__ import annotations

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from crawltune import batches
from crawltune.engines.contract import Job, Json, Shuffle, Task
from crawltune.jobs.context import Context
from crawltune.jobs.merge import write_bucket
from crawltune.jobs.updatedb import PAGES_AT_ONCE
from crawltune.policy.outcomes import Outcome
from crawltune.store import parquet
from crawltune.store.manifest import Stage
from crawltune.store.schemas import LINK, PARSED, url_buckets

# Under this key go the pages that were fetched again, with the round: links from their earlier copies are out of date.
_REFETCHED = -1
_SUPERSEDING = [Outcome.SUCCESS.value, Outcome.REDIRECT.value, Outcome.GONE.value]
_INLINK = pa.schema([("bucket", pa.int32()), *LINK])
_CURRENT = """
    SELECT * FROM links ANTI JOIN refetched ON links.source = refetched.url AND links.round < refetched.round
    ORDER BY url
"""


def _invert(task: Task, splits: list[Json]) -> Iterator[pa.Table]:
    columns = ("url", "outcome", "refetch", "outlinks", "anchors")
    for split in splits:
        number = pa.scalar(split["round"], pa.int32())
        for pages in parquet.read(task.files, split["path"], PARSED, columns, PAGES_AT_ONCE):
            task.counters["input_records"] += len(pages)
            outlinks = pages["outlinks"].combine_chunks()
            targets = outlinks.flatten()
            yield pa.table(
                {
                    "bucket": url_buckets(targets, task.params["buckets"]),
                    "url": targets,
                    "source": pages["url"].take(pc.list_parent_indices(outlinks)),
                    "anchor": pc.list_flatten(pages["anchors"]),
                    "round": pa.repeat(number, len(targets)),
                }
            )
            again = pages["url"].filter(pc.and_(pages["refetch"], pc.is_in(pages["outcome"], pa.array(_SUPERSEDING))))
            key = pa.repeat(pa.scalar(_REFETCHED, pa.int32()), len(again))
            yield pa.table({"bucket": key, "url": again, "round": pa.repeat(number, len(again))})


def _write_inlinks(task: Task, bucket: int, links: Iterator[pa.Table]) -> None:
    task.outputs.append(write_bucket(task, "link", LINK, bucket, links))


def _merge(task: Task, splits: list[Json]) -> None:
    refetched = task.params["refetched"]
    for split in splits:
        task.counters["input_records"] += sum(entry["rows"] for entry in split["files"])
        if not split["rows"]:
            task.outputs.append(split["files"][0])  # a bucket's first links are complete as they are
            continue
        links = (table for entry in split["files"] for table in parquet.read(task.files, entry["path"], LINK))
        again = parquet.read(task.files, refetched, LINK) if refetched else ()
        with batches.spilling_database(task.scratch) as database:
            database.register("links", batches.reader(links, LINK))
            database.register("refetched", batches.reader(again, LINK))
            task.outputs.append(
                write_bucket(task, "link", LINK, split["bucket"], batches.query(database, _CURRENT, LINK))
            )


LINK_DB_A = Job("LinkDBA", _invert, Shuffle(_INLINK, "bucket", ("url",), _write_inlinks))
LINK_DB_B = Job("LinkDBB", _merge)


def invertlinks(context: Context) -> None:
    manifest = context.writer.manifest
    segments = [segment for segment in manifest.segments if segment.stage == Stage.APPLIED]
    if not segments:
        return
    number = segments[-1].round
    splits = [{**entry, "round": segment.round} for segment in segments for entry in segment.parsed]
    links, keys = sum(split["outlinks"] for split in splits), len(manifest.tables["webpage"])
    new = {e["bucket"]: e for e in context.submit(LINK_DB_A, number, splits, {}, emitted=links, keys=keys).outputs}
    refetched = new.pop(_REFETCHED, {}).get("path")
    old = {entry["bucket"]: entry for entry in manifest.tables["link"]}
    merges = []
    for bucket in new.keys() | (old.keys() if refetched else ()):
        files = [side[bucket] for side in (old, new) if bucket in side]
        rows = sum(entry["rows"] for entry in files) if refetched or len(files) > 1 else 0  # those to be rewritten
        merges.append({"bucket": bucket, "files": files, "rows": rows, "bytes": sum(entry["bytes"] for entry in files)})
    result = context.submit(LINK_DB_B, number, merges, {"refetched": refetched})
    with context.writer.commit() as draft:
        draft.replace(result.outputs)
        for segment in segments:
            draft.segment(segment.round).stage = Stage.INVERTED
    context.writer.sweep_tables()
