"""The parts of `verify --repair` that run no job. Each commits, and leaves a crawl on which the next can work."""

from __future__ import annotations

import uuid
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.maintenance.backup import read_backup, rows_in
from crawltune.model.fetching import Attempt
from crawltune.model.files import DataFile, PageFile, TableFiles, WarcFile
from crawltune.model.host import Host
from crawltune.model.page import LIVE
from crawltune.model.seed import StoredSeed
from crawltune.policy import due
from crawltune.storage import parquet
from crawltune.storage.archive import warc
from crawltune.storage.archive.attempts import intact_attempts
from crawltune.storage.catalog.folder import Writer
from crawltune.storage.catalog.manifest import Manifest, Segment, Stage
from crawltune.storage.fs import Files
from crawltune.storage.history.moving import MOVED, copy_records, new_places
from crawltune.storage.records import schema_of, to_table
from crawltune.storage.schemas import buckets_of
from crawltune.support import batches

LOST = "its stored copy was damaged, so it is due"


def _name() -> str:
    return f"repaired-{uuid.uuid4().hex[:8]}"


def _intact_attempts(files: Files, part: WarcFile, has_index: bool) -> Iterator[Attempt]:
    """An index lets the reading go on behind a damaged record."""
    with suppress(FileNotFoundError), files.open(part.path) as file:
        if has_index:
            for attempt in parquet.read_records(files, part.index, Attempt):
                file.seek(attempt.warc_offset or 0)
                if warc.is_intact(file.read(attempt.warc_length or 0)):
                    yield attempt
            return
        yield from (attempt for attempt, _ in intact_attempts(file))


def _salvage(files: Files, segment: Segment, damaged: Collection[str]) -> Iterator[pa.Table]:
    """Replaces the segment's damaged WARC files by their intact records, and yields where those now lie."""
    for part in [each for each in segment.fetched if each.path in damaged or each.index in damaged]:
        segment.fetched.remove(part)
        if attempts := list(_intact_attempts(files, part, part.index not in damaged)):
            copied, moved = copy_records(files, part, to_table(Attempt, attempts), f"{segment.folder}/warc/{_name()}")
            segment.fetched.append(copied)
            yield moved


def _forget(draft: Manifest, damaged: Collection[str]) -> None:
    for segment in draft.segments:
        for files in (segment.lists, segment.hosts, segment.parsed, segment.reparsed, segment.earlier_parsed):
            files[:] = [file for file in files if file.path not in damaged]  # type: ignore[misc]
    for state in draft.indexes.values():
        kept = {bucket: path for bucket, path in state.sent.items() if path not in damaged}
        state.unsure |= kept != state.sent
        state.sent = kept
    tables = draft.tables
    lost = {file.bucket for file in tables.webpage if file.path in damaged}  # its files count only together
    tables.webpage = [file for file in tables.webpage if file.bucket not in lost]
    tables.host = [file for file in tables.host if file.path not in damaged]
    tables.check = [file for file in tables.check if file.path not in damaged]  # the next run checks them again
    if any(file.path in damaged for file in tables.template):
        tables.template = [file for file in tables.template if file.path not in damaged]
        tables.templates_until = 0  # so that they are learned anew
    if any(file.path in damaged for file in tables.link):
        tables.link = []
        for segment in (each for each in draft.segments if each.stage == Stage.INVERTED):
            segment.stage = Stage.APPLIED  # so that invertlinks makes the table anew


def drop_damaged(writer: Writer, damaged: Collection[str]) -> pa.Table:
    """Leaves a manifest that names only intact files. Returns where salvaged responses have moved."""
    segment = writer.manifest.open_segment
    with writer.commit() as draft:
        if segment and (hit := segment.paths.intersection(damaged)):
            if hit <= {file.path for file in segment.parsed}:
                draft.segment(segment.round).stage = Stage.FETCHED
                draft.segment(segment.round).parsed = []
            else:  # its URLs are still due. It stays as an empty round, so that its number is not used again
                draft.segments[-1] = Segment(segment.round, segment.run, Stage.INVERTED, 0, [])
        moved = [places for each in draft.segments for places in _salvage(writer.files, each, damaged)]
        _forget(draft, damaged)
    return batches.gather(moved, MOVED)


def restore_backup(writer: Writer, buckets: Collection[int]) -> int | None:
    """Leaves in the buckets what they held at the last prune. Returns its last round, or None if that is damaged."""
    with writer.commit() as draft:
        draft.tables.webpage = [file for file in draft.tables.webpage if file.bucket not in buckets]
    table = writer.snapshot.pages
    run = writer.manifest.run.number if writer.manifest.run else 0
    try:
        backup = read_backup(writer.files)
        listed = (file for file in backup.webpage if file.bucket in buckets)
        written = [table.replace(f.bucket, rows_in(writer.files, f), _name(), run, f.rows) for f in listed]
    except (parquet.DamageError, FileNotFoundError):
        return None
    with writer.commit() as draft:
        draft.tables.replace(map(TableFiles, written))
    return backup.round


def intact_seeds(files: Files, listed: list[DataFile]) -> Iterator[DataFile]:
    for file in listed:
        with suppress(parquet.DamageError, FileNotFoundError):
            if sum(map(len, parquet.read(files, file.path, schema_of(StoredSeed)))):
                yield file


def make_pruned_due(writer: Writer, buckets: Collection[int], after: int, now: float) -> None:
    """No backup tells whether a copy in a pruned round after that one is of a page that has since been lost."""
    paths = [f.path for each in writer.manifest.segments if each.is_pruned and each.round > after for f in each.parsed]

    def change(pages: pa.Table) -> pa.Table | None:
        is_rebuilt = pc.is_in(buckets_of(pages["host"].combine_chunks(), writer.manifest.buckets), pa.array(buckets))
        is_unsure = pc.and_(is_rebuilt, pc.is_in(pages["text_file"], pa.array(paths)))
        return batches.with_columns(pages, next_fetch_time=pc.if_else(is_unsure, now, pages["next_fetch_time"]))

    if paths:
        _rewrite(writer, change)


def _rewrite(writer: Writer, change: Callable[[pa.Table], pa.Table | None]) -> None:
    """`change` gives None for rows that stay as they are."""
    table = writer.snapshot.pages
    run = writer.manifest.run.number if writer.manifest.run else 0
    written: list[PageFile] = []
    for each in table.buckets:
        if any(change(pages) for pages in table.scan(None, [each.bucket])):
            rows = (change(pages) or pages for pages in table.scan(None, [each.bucket]))
            written += table.replace(each.bucket, rows, _name(), run)
    with writer.commit() as draft:
        draft.tables.replace([TableFiles(written)])


def _dangles(pages: pa.Table, column: str, manifest: Manifest) -> pa.Array:
    return pc.and_not(pc.is_valid(pages[column]), pc.is_in(pages[column], pa.array(manifest.paths, pa.string())))


def follow_moves(writer: Writer, moved: pa.Table) -> None:
    def change(pages: pa.Table) -> pa.Table | None:
        places = new_places(pages, moved)
        if places["warc_file"].null_count == len(pages):
            return None
        return batches.with_columns(pages, **{n: pc.coalesce(places[n], pages[n]) for n in places.schema.names})

    if len(moved):
        _rewrite(writer, change)


def rounds_without_text(writer: Writer) -> set[int]:
    """Those that hold the response of a live page whose text is lost."""
    rounds = {part.path: segment.round for segment in writer.manifest.segments for part in segment.fetched}
    found = set[int]()
    for pages in writer.snapshot.pages.scan(("status", "warc_file", "text_file")):
        lost = pages.filter(_dangles(pages, "text_file", writer.manifest)).filter(pc.field("status").isin(LIVE))
        found.update(rounds[path] for path in lost["warc_file"].unique().to_pylist() if path in rounds)
    return found


def make_lost_due(writer: Writer, now: float) -> int:
    """A page that has lost its response or its text is asked for again, whole. Returns how many are."""
    manifest = writer.manifest

    def losses(pages: pa.Table) -> tuple[pa.Array, pa.Array, pa.Array]:
        response, text = (_dangles(pages, column, manifest) for column in ("warc_file", "text_file"))
        return response, text, pc.and_(pc.or_(response, text), pc.is_in(pages["status"], pa.array(LIVE)))

    def change(pages: pa.Table) -> pa.Table | None:
        response, text, is_due = losses(pages)
        if not pc.any(pc.or_(response, text)).as_py():
            return None
        cleared = dict.fromkeys(("warc_file", "warc_offset"), pc.or_(response, text))
        cleared |= dict.fromkeys(("text_file", "text_row"), text) | dict.fromkeys(
            ("etag", "last_modified", "run"), is_due
        )
        return batches.with_columns(
            pages,
            **{name: pc.if_else(mask, batches.nulls_like(pages[name]), pages[name]) for name, mask in cleared.items()},
            next_fetch_time=pc.if_else(is_due, now, pages["next_fetch_time"]),
            error=pc.if_else(is_due, LOST, pages["error"]),
        )

    columns = ("status", "warc_file", "text_file")
    count = sum(pc.sum(losses(pages)[2]).as_py() or 0 for pages in writer.snapshot.pages.scan(columns))
    _rewrite(writer, change)
    return int(count)


def rebuild_hosts(writer: Writer, buckets: Collection[int]) -> None:
    """From their pages. robots.txt is read again, and the totals start anew."""
    snapshot = writer.snapshot
    written = []
    for bucket in buckets:
        taken = Counter[str]()
        named, reached = set[str](), set[str]()
        for pages in snapshot.pages.scan(
            ("host", "seed", "hops", "redirects", "status", "fetch_time", "sitemap", "feed", "asset"), [bucket]
        ):
            taken.update(
                batches.counts(pages.filter(due.is_filtered(pages)).filter(pc.field("fetch_time").is_valid())["host"])
            )
            named.update(pages.filter((pc.field("hops") == 0) & pc.field("redirects").is_null())["host"].to_pylist())
            reached.update(pages.filter(pc.field("status").isin(LIVE) & pc.field("seed"))["host"].to_pylist())
        hosts = [Host(n, n in named, n in named or n in reached, pages=taken[n]) for n in sorted({*taken, *named})]
        written.append(snapshot.hosts.write(bucket, [to_table(Host, hosts)], _name()))
    with writer.commit() as draft:
        draft.tables.replace([TableFiles(host=written)])
