"""Frees the space of responses and text that newer copies have replaced. Every last good copy stays."""

from __future__ import annotations

import uuid
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from crawltune import batches
from crawltune.model.files import PageFile, ParsedFile, TableFiles
from crawltune.storage import parquet
from crawltune.storage.files import Files
from crawltune.storage.folder import Writer
from crawltune.storage.in_use import attempts_in_use, has_copy_in, pages_using, revisited
from crawltune.storage.manifest import Segment, Stage
from crawltune.storage.moving import MOVED, copy_records, new_places, with_values
from crawltune.storage.schemas import FETCHED, PARSED
from crawltune.storage.snapshot import Snapshot
from crawltune.storage.texts import POINTERS, TEXT_PLACE


def _move_copies(
    snapshot: Snapshot, copies: pa.Table, moved: pa.Table, segment: Segment, name: str
) -> tuple[ParsedFile, list[PageFile]]:
    """Copies the text of pages whose responses have `moved`, and points their rows at both."""
    copies = batches.sort(copies.select(["url", *POINTERS]), TEXT_PLACE)
    copies = batches.beside(copies, new_places(copies, moved))
    others = [column for column in PARSED.names if column not in copies.schema.names]
    texts = snapshot.texts.write(
        f"{segment.folder}/parsed/{name}.parquet", snapshot.texts.join_sorted([copies], others)
    )
    places = {"text_file": pa.repeat(texts.path, len(copies)), "text_row": pa.arange(0, len(copies))}
    return texts, list(with_values(snapshot, batches.with_columns(copies, **places), name))


def _check_sizes(files: Files, segment: Segment) -> None:
    sizes = {f"{segment.folder}/warc/{entry.name}": entry.size for entry in files.list(f"{segment.folder}/warc")}
    for part in segment.fetched:
        if (size := sizes.get(part.path)) != part.bytes:
            reason = "it is missing" if size is None else f"it has {size:,} bytes, not {part.bytes:,}"
            raise parquet.DamageError(files, part.path, reason)


def _index(files: Files, segment: Segment, column: str) -> Iterator[pa.ChunkedArray]:
    return (rows[column] for part in segment.fetched for rows in parquet.read(files, part.index, FETCHED, [column]))


def _is_old(files: Files, segment: Segment, before: float) -> bool:
    is_done = segment.stage == Stage.INVERTED and not segment.reparsed
    return is_done and all((pc.max(times).as_py() or 0) <= before for times in _index(files, segment, "time"))


def _prune_segment(writer: Writer, segment: Segment, referred_to: pa.Array, dry_run: bool) -> int:
    """Returns the bytes of WARC that it drops."""
    files = writer.files
    name = f"pruned-{uuid.uuid4().hex[:8]}"
    pages = pages_using(writer.snapshot.pages, segment)
    kept = [attempts_in_use(files, part, pages, only_live=False, also=referred_to) for part in segment.fetched]
    stored = sum(pc.sum(lengths).as_py() or 0 for lengths in _index(files, segment, "warc_length"))
    in_use = sum(pc.sum(rows["warc_length"]).as_py() or 0 for rows in kept)
    _check_sizes(files, segment)
    if dry_run or (stored == in_use and not segment.earlier_parsed):
        return stored - in_use
    parts = [
        copy_records(files, part, attempts, f"{segment.folder}/warc/{name}-{number}")
        for number, (part, attempts) in enumerate(zip(segment.fetched, kept, strict=True))
        if len(attempts)
    ]
    pruned = Segment(segment.round, segment.run, segment.stage, segment.urls, [], outcomes=segment.outcomes)
    pruned.fetched = [part for part, _ in parts]
    written = TableFiles()
    if len(copies := pages.filter(has_copy_in(segment))):
        moved = batches.gather((places for _, places in parts), MOVED)
        texts, written.webpage = _move_copies(writer.snapshot, copies, moved, segment, name)
        pruned.parsed = [texts]
    with writer.commit() as draft:
        draft.tables.replace([written])
        draft.segments[draft.segments.index(segment)] = pruned
    return stored - in_use


def prune(writer: Writer, before: float, *, dry_run: bool) -> int:
    """Prunes the rounds that were fetched by that time. Returns the bytes of WARC that go."""
    segments = writer.manifest.segments
    old = [segment for segment in segments if _is_old(writer.files, segment, before)]
    referred_to = revisited(writer.files, (segment for segment in segments if segment not in old))
    dropped = sum(_prune_segment(writer, segment, referred_to, dry_run) for segment in old)
    if not dry_run:
        writer.flush()
        for segment in (each for each in writer.manifest.segments if each.stage == Stage.INVERTED):
            for folder in ("warc", "parsed", "lists", "hosts"):
                writer.sweep(f"{segment.folder}/{folder}", segment.paths)
    return dropped
