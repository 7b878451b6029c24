"""Frees the space of responses and text that newer copies have replaced. Every last good copy stays."""

from __future__ import annotations

import uuid
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crawltune import batches
from crawltune.engines.contract import Task
from crawltune.files import Files
from crawltune.jobs.merge import write_pages
from crawltune.store import parquet
from crawltune.store.current import standing_records, standing_rows
from crawltune.store.folder import Writer
from crawltune.store.manifest import FileEntry, Segment, Stage
from crawltune.store.schemas import FETCHED, PARSED, WEBPAGE, url_buckets

_POINTERS = ("warc_file", "warc_offset", "text_file", "text_row")


def _with(table: pa.Table, **columns: pa.Array) -> pa.Table:
    for name, column in columns.items():
        table = table.set_column(table.schema.get_field_index(name), name, column)
    return table


def _files_of(segment: Segment) -> list[FileEntry]:
    return [*segment.fetched, *segment.parsed, *segment.earlier_parsed, *segment.lists, *segment.hosts]


def _copy_records(files: Files, part: FileEntry, kept: pa.Table, stem: str) -> tuple[FileEntry, pa.Table]:
    """The new part, and where it holds each URL's copy."""
    offsets = []
    first = next(parquet.read_rows(files, part["index"], FETCHED, ["warc_offset"]))["warc_offset"]
    with files.open(part["path"]) as old, files.create(f"{stem}.copy") as new:
        new.write(old.read(first))  # the warcinfo record
        for offset, length in zip(kept["warc_offset"].to_pylist(), kept["warc_length"].to_pylist(), strict=True):
            old.seek(offset)
            offsets.append(new.tell())
            new.write(old.read(length))
        size = new.tell()
    index = _with(kept, warc_offset=pa.array(offsets, pa.int64()))
    parquet.write(files, f"{stem}.parquet", FETCHED, [index])
    files.rename(f"{stem}.copy", f"{stem}.warc.gz")
    moved = index.filter(pc.field("outcome") == "success").select(["url", "warc_offset"])
    entry = {"path": f"{stem}.warc.gz", "index": f"{stem}.parquet", "bytes": size}
    return entry, moved.append_column("warc_file", pa.repeat(entry["path"], len(moved)))


def _copy_text(files: Files, copies: pa.Table, path: str) -> FileEntry:
    """`copies` is sorted by where its text lies, and already says where its responses now do."""

    def rows() -> Iterator[pa.Table]:
        for old, pages in batches.runs(copies, "text_file"):
            done = 0
            for group in parquet.pick(files, old, PARSED, pages["text_row"].to_pylist()):
                own, done = pages.slice(done, len(group)), done + len(group)
                yield _with(group, warc_file=own["warc_file"], warc_offset=own["warc_offset"])

    return parquet.write(files, path, PARSED, rows()) | {"outlinks": 0}


def _repoint(writer: Writer, copies: pa.Table, name: str) -> list[FileEntry]:
    manifest = writer.manifest
    params = {"run": manifest.run.number if manifest.run else 0}
    task = Task(writer.files, params, {}, name, "", lambda _: None)

    def pages(path: str) -> Iterator[pa.Table]:
        for table in parquet.read(writer.files, path, WEBPAGE):
            new = copies.take(pc.index_in(table["url"], copies["url"]))
            yield _with(table, **{column: pc.coalesce(new[column], table[column]) for column in _POINTERS})

    for bucket in url_buckets(copies["url"].combine_chunks(), manifest.buckets).unique().to_pylist():
        write_pages(task, bucket, pages(manifest.by_bucket("webpage")[str(bucket)]))
    return task.outputs


def _prune_segment(writer: Writer, segment: Segment, before: float, dry_run: bool) -> int:
    """Returns the bytes of WARC that it drops."""
    files, name = writer.files, f"pruned-{uuid.uuid4().hex[:8]}"
    rows = standing_rows(files, writer.manifest, segment)
    kept = [standing_records(files, part, rows, only_live=False) for part in segment.fetched]
    columns = ("time", "warc_length")
    every = [table for part in segment.fetched for table in parquet.read(files, part["index"], FETCHED, columns)]
    stored, standing = (sum(pc.sum(table["warc_length"]).as_py() or 0 for table in side) for side in (every, kept))
    if any(pc.max(table["time"]).as_py() > before for table in every):
        return 0
    if dry_run or (stored == standing and not segment.earlier_parsed):
        return stored - standing
    parts = [
        _copy_records(files, part, records, f"{segment.folder}/warc/{name}-{number}")
        for number, (part, records) in enumerate(zip(segment.fetched, kept, strict=True))
        if len(records)
    ]
    copies = rows.filter(pc.starts_with(pc.field("warc_file"), f"{segment.folder}/"))
    parsed, tables = [], []
    if len(copies):
        copies, moved = batches.sort(copies, ("text_file", "text_row")), pa.concat_tables(each for _, each in parts)
        places = moved.take(pc.index_in(copies["url"], moved["url"]))
        copies = _with(copies, warc_file=places["warc_file"], warc_offset=places["warc_offset"])
        parsed = [_copy_text(files, copies, f"{segment.folder}/parsed/{name}.parquet")]
        copies = _with(copies, text_file=pa.repeat(parsed[0]["path"], len(copies)), text_row=[np.arange(len(copies))])
        tables = _repoint(writer, copies, name)
    with writer.commit() as draft:
        draft.replace(tables)
        done = draft.segment(segment.round)
        done.fetched, done.parsed = [entry for entry, _ in parts], parsed
        done.earlier_parsed, done.lists, done.hosts = [], [], []
    return stored - standing


def prune(writer: Writer, before: float, *, dry_run: bool) -> int:
    """Prunes the rounds that were fetched by that time. Returns the bytes of WARC that go."""
    dropped = 0
    for segment in writer.manifest.segments:
        if segment.stage == Stage.INVERTED and not segment.reparsed:
            dropped += _prune_segment(writer, segment, before, dry_run)
            named = _files_of(writer.manifest.segment(segment.round))
            paths = [entry[key] for entry in named for key in ("path", "index") if key in entry]
            for folder in () if dry_run else ("warc", "parsed", "lists", "hosts"):
                writer.sweep(f"{segment.folder}/{folder}", paths)
    return dropped
