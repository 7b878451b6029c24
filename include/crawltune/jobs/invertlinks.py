"""Invertlinks. LinkDBA turns new rounds' outlinks into inlinks by bucket; LinkDBB merges them into the `link` table.

Both also carry the marking of duplicates.
"""

from __future__ import annotations

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from crawltune import batches
from crawltune.engines.contract import Job, Json, Shuffle, Task
from crawltune.jobs import duplicates
from crawltune.jobs.context import Context
from crawltune.jobs.merge import write_bucket
from crawltune.jobs.updatedb import PAGES_AT_ONCE
from crawltune.policy.outcomes import Outcome
from crawltune.store import parquet
from crawltune.store.manifest import Manifest, Segment, Stage
from crawltune.store.schemas import LINK, PARSED, url_buckets

# Under this key go the pages that were fetched again, with the round: links from their earlier copies are out of date.
_REFETCHED = -1
_SUPERSEDING = [Outcome.SUCCESS.value, Outcome.REDIRECT.value, Outcome.GONE.value]
_INLINK = pa.schema([("bucket", pa.int32()), *LINK])
_CURRENT = """
    SELECT * FROM stored ANTI JOIN refetched ON stored.source = refetched.url
    UNION ALL
    SELECT * FROM found ANTI JOIN refetched ON found.source = refetched.url AND found.round < refetched.round
    ORDER BY url
"""


def _invert(task: Task, splits: list[Json]) -> Iterator[pa.Table]:
    columns = ("url", "outcome", "refetch", "outlinks", "anchors")
    for split in splits:
        if "round" not in split:
            yield from duplicates.copies(task, split["path"])
            continue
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
    if bucket <= duplicates.FIRST_KEY:
        duplicates.find_marks(task, bucket, links)
    else:
        task.outputs.append(write_bucket(task, "link", LINK, bucket, links))


def _merge(task: Task, splits: list[Json]) -> None:
    refetched = task.params["refetched"]
    for split in splits:
        if "marks" in split:
            duplicates.apply_marks(task, split)
            continue
        task.counters["input_records"] += sum(entry["rows"] for entry in split["files"])
        if not split["rows"]:
            task.outputs.append(split["files"][0])  # a bucket's first links are complete as they are
            continue
        with batches.spilling_database(task.scratch) as database:
            for name, path in (("stored", split["stored"]), ("found", split["found"]), ("again", refetched)):
                database.register(name, batches.reader(parquet.read(task.files, path, LINK) if path else (), LINK))
            database.execute("CREATE TEMPORARY TABLE refetched AS SELECT url, round FROM again")
            task.outputs.append(
                write_bucket(task, "link", LINK, split["bucket"], batches.query(database, _CURRENT, LINK))
            )


LINK_DB_A = Job("LinkDBA", _invert, Shuffle(_INLINK, "bucket", ("url",), _write_inlinks))
LINK_DB_B = Job("LinkDBB", _merge)


def _link_merges(manifest: Manifest, new: dict[int, Json], is_refetched: bool) -> Iterator[Json]:
    old = {entry["bucket"]: entry for entry in manifest.tables["link"]}
    for bucket in new.keys() | (old.keys() if is_refetched else ()):
        files = [side[bucket] for side in (old, new) if bucket in side]
        rows = sum(entry["rows"] for entry in files) if is_refetched or len(files) > 1 else 0  # those to be rewritten
        paths = {"stored": old.get(bucket, {}).get("path"), "found": new.get(bucket, {}).get("path")}
        yield {"bucket": bucket, "files": files, "rows": rows, "bytes": sum(each["bytes"] for each in files), **paths}


def _markings(manifest: Manifest, outputs: list[Json]) -> Iterator[Json]:
    for entry in manifest.tables["webpage"]:
        if marks := [output["marks"] for output in outputs if entry["bucket"] in output.get("touched", ())]:
            yield {name: entry[name] for name in ("bucket", "path", "rows", "bytes")} | {"marks": marks}


def _run_jobs(context: Context, segments: list[Segment], folder: str) -> list[Json]:
    manifest, number = context.writer.manifest, segments[-1].round
    splits = [{**entry, "round": segment.round} for segment in segments for entry in segment.parsed]
    links, keys = sum(split["outlinks"] for split in splits), len(manifest.tables["webpage"])
    # Only a few of their columns are read, so they weigh less than their size.
    splits += [{"path": entry["path"], "bytes": entry["bytes"] // 4} for entry in manifest.tables["webpage"]]
    outputs = context.submit(LINK_DB_A, number, splits, {"folder": folder}, emitted=links, keys=keys).outputs
    new = {entry["bucket"]: entry for entry in outputs if "bucket" in entry}
    refetched = new.pop(_REFETCHED, {}).get("path")
    merges = [*_link_merges(manifest, new, bool(refetched)), *_markings(manifest, outputs)]
    return context.submit(LINK_DB_B, number, merges, {"refetched": refetched}).outputs


def invertlinks(context: Context) -> None:
    segments = [segment for segment in context.writer.manifest.segments if segment.stage == Stage.APPLIED]
    if not segments:
        return
    with context.work_folder() as folder:
        outputs = _run_jobs(context, segments, folder)
    with context.writer.commit() as draft:
        draft.replace(outputs)
        for segment in segments:
            draft.segment(segment.round).stage = Stage.INVERTED
    context.writer.sweep_tables()
