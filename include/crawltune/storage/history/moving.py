"""Copies some of a WARC file's records to a new one, and points pages at their new places."""

from __future__ import annotations

from collections.abc import Iterator
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.model.fetching import Outcome
from crawltune.model.files import PageFile, WarcFile
from crawltune.storage import parquet
from crawltune.storage.archive import warc
from crawltune.storage.catalog.snapshot import Snapshot
from crawltune.storage.fs import Files
from crawltune.storage.schemas import FETCHED, url_buckets
from crawltune.support import batches

# fmt: off
MOVED = pa.schema({
    "url": pa.string(), "warc_offset": pa.int64(), "warc_file": pa.string(),
    "old_file": pa.string(), "old_offset": pa.int64(),
})
# fmt: on


def checked_records(files: Files, part: WarcFile, file: IO[bytes], kept: pa.Table) -> Iterator[bytes]:
    """The records of each line of the part's index that `kept` holds, from its open file."""
    for offset, length in batches.rows(kept.select(["warc_offset", "warc_length"])):
        file.seek(offset)
        if not warc.is_intact(members := file.read(length)):
            raise parquet.DamageError(files, part.path, f"its record at byte {offset:,} is cut or damaged")
        yield members


def copy_records(files: Files, part: WarcFile, kept: pa.Table, stem: str) -> tuple[WarcFile, pa.Table]:
    """`kept` holds lines of the part's index. Returns the new part, and where it holds each URL's copy."""
    offsets = []
    try:
        with files.open(part.path) as old, files.create(f"{stem}.copy") as new:
            new.write(warc.info())
            for member in checked_records(files, part, old, kept):
                offsets.append(new.tell())
                new.write(member)
            copied = WarcFile(f"{stem}.warc.gz", f"{stem}.parquet", new.tell())
    except FileNotFoundError:
        raise parquet.DamageError(files, part.path, "it is missing") from None
    index = batches.with_columns(kept, warc_offset=pa.array(offsets, pa.int64()))
    parquet.write(files, copied.index, FETCHED, [index])
    files.rename(f"{stem}.copy", copied.path)
    moved = index.filter(pc.field("outcome") == Outcome.SUCCESS.value).select(["url", "warc_offset"])
    old_places = kept.filter(pc.field("outcome") == Outcome.SUCCESS.value)["warc_offset"]
    places = {"warc_file": pa.repeat(copied.path, len(moved)), "old_file": pa.repeat(part.path, len(moved))}
    return copied, batches.beside(moved, pa.table({**places, "old_offset": old_places}))


def place_keys(files: pa.ChunkedArray, offsets: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(files, offsets.cast(pa.string()), " ")


def new_places(pages: pa.Table, moved: pa.Table) -> pa.Table:
    """For each page, its `warc_file` and `warc_offset` after `copy_records`; null if its response was not copied."""
    own = place_keys(pages["warc_file"], pages["warc_offset"])
    return moved.select(["warc_file", "warc_offset"]).take(
        pc.index_in(own, place_keys(moved["old_file"], moved["old_offset"]))
    )


def with_values(snapshot: Snapshot, values: pa.Table, name: str) -> Iterator[PageFile]:
    """The next files of `webpage`, in which the rows with these URLs have these columns."""
    run = snapshot.manifest.run
    buckets = url_buckets(values["url"].combine_chunks(), snapshot.manifest.buckets)
    for bucket, own in batches.runs(batches.sort(values.append_column("bucket", buckets), ("bucket", "url")), "bucket"):
        rows = iter([own.drop_columns("bucket")])
        yield from snapshot.pages.set_columns(bucket, rows, name, run.number if run else 0)
