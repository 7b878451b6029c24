"""Frees the space of responses and text that newer copies have replaced. Every last good copy stays."""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.maintenance.backup import write_backup
from crawltune.model.files import ParsedFile, TableFiles
from crawltune.storage import parquet
from crawltune.storage.archive.texts import POINTERS, TEXT_PLACE
from crawltune.storage.catalog.folder import Writer
from crawltune.storage.catalog.manifest import SEGMENTS, Segment, Stage
from crawltune.storage.catalog.segment_lists import all_segments, close_rounds, reopen_rounds
from crawltune.storage.catalog.snapshot import Snapshot
from crawltune.storage.fs import Files
from crawltune.storage.history.in_use import attempts_in_use, has_copy_in, pages_by_round, revisited
from crawltune.storage.history.moving import MOVED, copy_records, new_places, with_values
from crawltune.storage.history.run_notes import forget_runs, oldest_noted
from crawltune.storage.schemas import FETCHED, PARSED, WEBPAGE, part_of
from crawltune.support import batches

LEAST_BATCH_BYTES = 256 << 20
_PLACES = part_of(WEBPAGE, ("url", *POINTERS))


class _Pruned(NamedTuple):
    segment: Segment
    pointers: pa.Table  # the new places of its pages' copies


def _name() -> str:
    return f"pruned-{uuid.uuid4().hex[:8]}"


def _move_copies(snapshot: Snapshot, copies: pa.Table, moved: pa.Table, path: str) -> tuple[ParsedFile, pa.Table]:
    """Copies the text of pages whose responses have `moved`. Returns its file, and where both now lie."""
    copies = batches.sort(copies.select(["url", *POINTERS]), TEXT_PLACE)
    copies = batches.beside(copies, new_places(copies, moved))
    others = [column for column in PARSED.names if column not in copies.schema.names]
    texts = snapshot.texts.write(path, snapshot.texts.join_sorted([copies], others))
    places = {"text_file": pa.repeat(texts.path, len(copies)), "text_row": pa.arange(0, len(copies))}
    return texts, batches.conform(batches.with_columns(copies, **places), _PLACES)


def _check_sizes(files: Files, segment: Segment) -> None:
    sizes = {f"{segment.folder}/warc/{entry.name}": entry.size for entry in files.list(f"{segment.folder}/warc")}
    for part in segment.fetched:
        if (size := sizes.get(part.path)) != part.bytes:
            reason = "it is missing" if size is None else f"it has {size:,} bytes, not {part.bytes:,}"
            raise parquet.DamageError(files, part.path, reason)


def _index(files: Files, segment: Segment, column: str) -> Iterator[pa.ChunkedArray]:
    return (rows[column] for part in segment.fetched for rows in parquet.read(files, part.index, FETCHED, [column]))


def _is_old(files: Files, segment: Segment, before: float) -> bool:
    latest = (pc.max(times).as_py() or 0 for times in _index(files, segment, "time"))
    return segment.is_closed and all(time <= before for time in latest)


def _copy_kept(snapshot: Snapshot, segment: Segment, kept: list[pa.Table], copies: pa.Table) -> _Pruned:
    name = _name()
    parts = [
        copy_records(snapshot.files, part, attempts, f"{segment.folder}/warc/{name}-{number}")
        for number, (part, attempts) in enumerate(zip(segment.fetched, kept, strict=True))
        if len(attempts)
    ]
    pruned = Segment(segment.round, segment.run, segment.stage, segment.urls, [], outcomes=segment.outcomes)
    pruned.resent, pruned.unchanged = segment.resent, segment.unchanged
    pruned.fetched = [part for part, _ in parts]
    if not len(copies):
        return _Pruned(pruned, batches.empty(_PLACES))
    moved = batches.gather((places for _, places in parts), MOVED)
    texts, pointers = _move_copies(snapshot, copies, moved, f"{segment.folder}/parsed/{name}.parquet")
    pruned.parsed = [texts]
    return _Pruned(pruned, pointers)


def _commit(writer: Writer, batch: list[_Pruned]) -> None:
    """Points the pages at their new places, and lets the old files go."""
    if batch:
        pointers = batches.gather((each.pointers for each in batch), _PLACES)
        written = TableFiles(list(with_values(writer.snapshot, pointers, _name())) if len(pointers) else [])
        pruned = {each.segment.round: each.segment for each in batch}
        with writer.commit() as draft:
            draft.tables.replace([written])
            draft.segments = [pruned.get(segment.round, segment) for segment in draft.segments]
    writer.flush()


def _batch_bytes(writer: Writer) -> int:
    """A commit frees the space that the next copies need. It may rewrite the table, so it waits for as much work."""
    return max(LEAST_BATCH_BYTES, sum(file.bytes for file in writer.manifest.tables.webpage))


def _prune_rounds(writer: Writer, segments: list[Segment], old: list[Segment], dry_run: bool) -> int:
    files = writer.files
    numbers = {segment.round for segment in old}
    referred_to = revisited(files, (segment for segment in segments if segment.round not in numbers))
    batch: list[_Pruned] = []
    dropped = copied = 0
    back_up = cache(partial(write_backup, writer.snapshot))
    for segment, pages in pages_by_round(writer.snapshot.pages, old):
        kept = [attempts_in_use(files, part, pages, only_live=False, also=referred_to) for part in segment.fetched]
        stored = sum(pc.sum(lengths).as_py() or 0 for lengths in _index(files, segment, "warc_length"))
        in_use = sum(pc.sum(rows["warc_length"]).as_py() or 0 for rows in kept)
        copies = pages.filter(has_copy_in(segment))
        _check_sizes(files, segment)
        dropped += stored - in_use
        is_all_used = stored == in_use and (in_use or len(copies)) and not segment.earlier_parsed
        if dry_run or is_all_used or not segment.paths:
            continue
        back_up()
        batch.append(_copy_kept(writer.snapshot, segment, kept, copies))
        if (copied := copied + in_use) >= _batch_bytes(writer):
            _commit(writer, batch)
            batch, copied = [], 0
    if not dry_run:
        _commit(writer, batch)
    return dropped


def _sweep(writer: Writer) -> None:
    """Deletes what failed attempts left in closed rounds, and the folders of those that hold nothing."""
    manifest = writer.manifest
    assert not manifest.segment_lists  # or their rounds would seem to hold nothing
    for segment in (each for each in manifest.segments if each.stage == Stage.INVERTED):
        for folder in ("warc", "parsed", "lists", "hosts") if segment.paths else ():
            writer.sweep(f"{segment.folder}/{folder}", segment.paths)
    used = {path.split("/")[1] for path in (*manifest.paths, *manifest.retired) if path.startswith(f"{SEGMENTS}/")}
    for name in writer.files.names(SEGMENTS):
        if name.isdecimal() and int(name) <= manifest.last_round and name not in used:
            writer.files.delete(f"{SEGMENTS}/{name}")


def prune(writer: Writer, before: float, *, dry_run: bool) -> int:
    """Prunes the rounds that were fetched by that time. Returns the bytes of WARC that go."""
    if not dry_run:
        reopen_rounds(writer)
    segments = all_segments(writer.files, writer.manifest)
    old = [segment for segment in segments if _is_old(writer.files, segment, before)]
    dropped = _prune_rounds(writer, segments, old, dry_run)
    if not dry_run:
        _sweep(writer)
        close_rounds(writer)
    return dropped


def expire(writer: Writer, keep: int) -> int | None:
    """Forgets the runs before the last `keep` and the one that begins. Returns the last that it forgot, if any.

    It reads the whole table and copies what stays, so it waits until `keep` runs can go at once.
    """
    run = writer.manifest.run
    if not (keep and run) or oldest_noted(writer.files, run.number) > run.number - 2 * keep:
        return None
    last = run.number - keep - 1
    reopen_rounds(writer)
    segments = writer.manifest.segments
    _prune_rounds(writer, segments, [each for each in segments if each.is_closed and each.run <= last], dry_run=False)
    with writer.commit() as draft:
        # The newest stays, since the next round's number comes from it.
        draft.segments[:-1] = [each for each in draft.segments[:-1] if each.paths or each.run > last]
    _sweep(writer)
    forget_runs(writer.files, last)
    return last
