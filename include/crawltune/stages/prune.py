"""Frees the space of responses and text that newer copies have replaced. Every last good copy stays."""

from __future__ import annotations

import uuid
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from crawltune import batches
from crawltune.model.fetching import Attempt, Outcome
from crawltune.model.files import PageFile, ParsedFile, TableFiles, WarcFile
from crawltune.storage import parquet
from crawltune.storage.files import Files
from crawltune.storage.folder import Writer
from crawltune.storage.in_use import attempts_in_use, has_copy_in, pages_using
from crawltune.storage.manifest import Segment, Stage
from crawltune.storage.schemas import FETCHED, PARSED, url_buckets
from crawltune.storage.snapshot import Snapshot
from crawltune.storage.texts import POINTERS, TEXT_PLACE


def _copy_records(files: Files, part: WarcFile, kept: pa.Table, stem: str) -> tuple[WarcFile, pa.Table]:
    """The new part, and where it holds each URL's copy."""
    offsets = []
    first = next(parquet.read_records(files, part.index, Attempt, ["warc_offset"])).warc_offset
    with files.open(part.path) as old, files.create(f"{stem}.copy") as new:
        new.write(old.read(first or 0))  # the warcinfo record
        for offset, length in zip(kept["warc_offset"].to_pylist(), kept["warc_length"].to_pylist(), strict=True):
            old.seek(offset)
            offsets.append(new.tell())
            new.write(old.read(length))
        copied = WarcFile(f"{stem}.warc.gz", f"{stem}.parquet", new.tell())
    index = batches.with_columns(kept, warc_offset=pa.array(offsets, pa.int64()))
    parquet.write(files, copied.index, FETCHED, [index])
    files.rename(f"{stem}.copy", copied.path)
    moved = index.filter(pc.field("outcome") == Outcome.SUCCESS.value).select(["url", "warc_offset"])
    return copied, moved.append_column("warc_file", pa.repeat(copied.path, len(moved)))


def _repointed(snapshot: Snapshot, copies: pa.Table, name: str) -> Iterator[PageFile]:
    run = snapshot.manifest.run
    buckets = url_buckets(copies["url"].combine_chunks(), snapshot.manifest.buckets)
    for bucket, own in batches.runs(batches.sort(copies.append_column("bucket", buckets), ("bucket", "url")), "bucket"):
        yield snapshot.pages.set_columns(bucket, iter([own.select(["url", *POINTERS])]), name, run.number if run else 0)


def _move_copies(
    snapshot: Snapshot, copies: pa.Table, moved: pa.Table, segment: Segment, name: str
) -> tuple[ParsedFile, list[PageFile]]:
    """Copies the text of pages whose responses have `moved`, and points their rows at both."""
    copies = batches.sort(copies.select(["url", *TEXT_PLACE]), TEXT_PLACE)
    copies = batches.beside(moved.take(pc.index_in(copies["url"], moved["url"])), copies)
    others = [column for column in PARSED.names if column not in copies.schema.names]
    texts = snapshot.texts.write(
        f"{segment.folder}/parsed/{name}.parquet", snapshot.texts.join_sorted([copies], others)
    )
    places = {"text_file": pa.repeat(texts.path, len(copies)), "text_row": pa.arange(0, len(copies))}
    return texts, list(_repointed(snapshot, batches.with_columns(copies, **places), name))


def _prune_segment(writer: Writer, segment: Segment, before: float, dry_run: bool) -> int:
    """Returns the bytes of WARC that it drops."""
    files = writer.files
    name = f"pruned-{uuid.uuid4().hex[:8]}"
    pages = pages_using(writer.snapshot.pages, segment)
    kept = [attempts_in_use(files, part, pages, only_live=False) for part in segment.fetched]
    every = [
        rows for part in segment.fetched for rows in parquet.read(files, part.index, FETCHED, ("time", "warc_length"))
    ]
    stored, in_use = (sum(pc.sum(rows["warc_length"]).as_py() or 0 for rows in side) for side in (every, kept))
    if any(pc.max(rows["time"]).as_py() > before for rows in every):
        return 0
    if dry_run or (stored == in_use and not segment.earlier_parsed):
        return stored - in_use
    parts = [
        _copy_records(files, part, attempts, f"{segment.folder}/warc/{name}-{number}")
        for number, (part, attempts) in enumerate(zip(segment.fetched, kept, strict=True))
        if len(attempts)
    ]
    pruned = Segment(segment.round, segment.run, segment.stage, segment.urls, [], outcomes=segment.outcomes)
    pruned.fetched = [part for part, _ in parts]
    written = TableFiles()
    if len(copies := pages.filter(has_copy_in(segment))):
        moved = pa.concat_tables(places for _, places in parts)
        texts, written.webpage = _move_copies(writer.snapshot, copies, moved, segment, name)
        pruned.parsed = [texts]
    with writer.commit() as draft:
        draft.tables.replace([written])
        draft.segments[draft.segments.index(segment)] = pruned
    return stored - in_use


def prune(writer: Writer, before: float, *, dry_run: bool) -> int:
    """Prunes the rounds that were fetched by that time. Returns the bytes of WARC that go."""
    dropped = 0
    for segment in writer.manifest.segments:
        if segment.stage == Stage.INVERTED and not segment.reparsed:
            dropped += _prune_segment(writer, segment, before, dry_run)
            for folder in () if dry_run else ("warc", "parsed", "lists", "hosts"):
                writer.sweep(f"{segment.folder}/{folder}", writer.manifest.segment(segment.round).paths)
    return dropped
