"""Respell: moves the pages that Refilter has marked to today's spelling of their URLs, in one commit.

All that finds a page by its URL follows. WARC records keep the URL that was asked for.
"""

from __future__ import annotations

import time
import uuid
from collections.abc import Iterator
from itertools import count

import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from crawltune.engines.context import Context
from crawltune.maintenance.backup import read_backup, write_backup
from crawltune.model.files import LinkFile, TableFiles
from crawltune.model.page import LIVE, Page, Status
from crawltune.storage import parquet
from crawltune.storage.catalog.folder import Writer
from crawltune.storage.catalog.manifest import Segment
from crawltune.storage.catalog.segment_lists import close_rounds, reopen_rounds
from crawltune.storage.catalog.snapshot import Snapshot
from crawltune.storage.fs import Files
from crawltune.storage.records import to_records, to_table
from crawltune.storage.schemas import FETCHED, LINK, PARSED, WEBPAGE, part_of, url_hashes
from crawltune.support import batches
from crawltune.support.words import counted

_URL_COLUMNS = ("url", "source", "redirect_to", "duplicate_of", "canonical")
_OF_A_SEED = ("seed", "hops", "metadata", "own_interval", "fixed_interval")
_DISTINCT_LINKS = "SELECT url, source, max(anchor) AS anchor, max(round) AS round FROM links GROUP BY ALL ORDER BY url"


class _Renames:
    def __init__(self, names: dict[str, str]) -> None:
        self.old, self.new = (pa.array(list(each), pa.string()) for each in (names, names.values()))

    def of(self, values: pa.Array) -> pa.Array:
        return pc.coalesce(self.new.take(pc.index_in(values, self.old)), values)

    def in_columns(self, rows: pa.Table) -> pa.Table:
        return batches.with_columns(rows, **{n: self.of(rows[n]) for n in _URL_COLUMNS if n in rows.schema.names})


def _plan(snapshot: Snapshot) -> tuple[dict[str, str], dict[str, Page]]:
    """The new URL of each row that moves, and the rows that have a new spelling already."""
    table = snapshot.pages
    columns = ("url", "respelled", "status", "text_file")
    tables = (rows.filter(pc.field("respelled").is_valid()) for rows in table.scan(columns))
    marked = batches.gather(tables, part_of(WEBPAGE, columns))
    is_target = pc.field("url").isin(marked["respelled"].combine_chunks())
    taken = {page.url: page for rows in table.scan() for page in to_records(Page, rows.filter(is_target))}
    moves = {}
    for old, new, status, text_file in batches.rows(marked):
        # No copy gives way, and a redirect may lead to its own new spelling.
        is_free = new not in taken or (text_file and status in LIVE and not taken[new].text_file)
        if is_free and status != Status.REDIRECT:
            moves[new] = old
    return {old: new for new, old in moves.items()}, taken


def _moved(page: Page, url: str | None, other: Page | None, now: float) -> Iterator[Page]:
    """What becomes of a marked row. `other` has its new spelling already."""
    page = replace(page, respelled=None)
    if url is None:
        yield replace(page, rejected=True) if other and not page.text_file else page
        return
    if page.status in LIVE and not page.rejected:
        # A tombstone: to an index, and to whoever keeps a copy of the crawl, the old URL is gone and the new one new.
        gone = Page(page.url, page.host, status=Status.GONE, redirect_to=url, signature=page.signature, rejected=True)
        yield replace(gone, change_time=now, next_fetch_time=page.next_fetch_time, fetch_interval=page.fetch_interval)
        page = replace(page, change_time=now, first_copy_time=now)
    if other and other.seed:
        page = replace(page, **{name: getattr(other, name) for name in _OF_A_SEED})
    yield replace(page, url=url, canonical=None if page.canonical == url else page.canonical)


def _with_outlinks(rows: pa.Table, urls: _Renames) -> pa.Table:
    if "outlinks" not in rows.schema.names:
        return rows
    lists = rows["outlinks"].combine_chunks()
    renamed = pa.ListArray.from_arrays(lists.offsets, urls.of(lists.values), mask=lists.is_null())
    return batches.with_columns(rows, outlinks=renamed)


def _respell_round(files: Files, segment: Segment, urls: _Renames, name: str) -> Iterator[tuple[str, str]]:
    """Gives the segment new files for those that name an old spelling. Yields the old and new path of each text."""
    numbers = count()

    def rewritten(path: str, schema: pa.Schema) -> tuple[str, int] | None:
        def respelled(rows: pa.Table) -> pa.Table:
            return _with_outlinks(urls.in_columns(rows), urls)

        columns = [each for each in (*_URL_COLUMNS, "outlinks") if each in schema.names]
        if all(respelled(rows) == rows for rows in parquet.read(files, path, schema, columns)):
            return None
        to = f"{path.rpartition('/')[0]}/{name}-{next(numbers)}.parquet"
        return to, parquet.write(files, to, schema, map(respelled, parquet.read(files, path, schema, rows=512))).bytes

    for part in segment.fetched:
        if new := rewritten(part.index, FETCHED):
            part.index = new[0]
    for file in (*segment.parsed, *segment.reparsed, *segment.earlier_parsed):
        if new := rewritten(file.path, PARSED):
            yield file.path, new[0]
            file.path, file.bytes = new


def _respell_links(snapshot: Snapshot, bucket: int, urls: _Renames, name: str) -> LinkFile:
    with batches.spilling_database(None) as database:
        database.register("links", batches.reader(map(urls.in_columns, snapshot.links.scan(None, [bucket])), LINK))
        return snapshot.links.write(bucket, batches.query(database, _DISTINCT_LINKS, LINK), name)


def _respell(writer: Writer) -> int:
    snapshot, now, name = writer.snapshot, time.time(), f"respelled-{uuid.uuid4().hex[:8]}"
    run = writer.manifest.run.number if writer.manifest.run else 0
    moves, taken = _plan(snapshot)
    urls = _Renames(moves)

    def pages(bucket: int, texts: _Renames) -> Iterator[pa.Table]:
        for stored in snapshot.pages.scan(None, [bucket]):
            rows = stored.filter(~pc.field("url").isin(urls.new))
            rows = batches.with_columns(urls.in_columns(rows), url=rows["url"], text_file=texts.of(rows["text_file"]))
            yield rows.filter(pc.field("respelled").is_null())
            marked = to_records(Page, rows.filter(pc.field("respelled").is_valid()))
            new = to_table(
                Page, [p for m in marked for p in _moved(m, moves.get(m.url), taken.get(m.respelled or ""), now)]
            )
            yield batches.with_columns(new, **url_hashes(new["url"]))

    with writer.commit() as draft:
        texts = _Renames(dict(p for each in draft.segments for p in _respell_round(writer.files, each, urls, name)))
        written = TableFiles(
            link=[_respell_links(snapshot, each.bucket, urls, name) for each in snapshot.links.buckets]
        )
        for each in snapshot.pages.buckets:
            rows = batches.sort_stream(pages(each.bucket, texts), ("url",), None)
            written.webpage += snapshot.pages.replace(each.bucket, rows, name, run)
        draft.tables.replace([written])
    return len(moves)


def respell(context: Context) -> None:
    """It waits for an open round, whose lists and journal hold the old spellings."""
    writer = context.writer
    if writer.manifest.open_segment or not any(file.respelled for file in writer.manifest.tables.webpage):
        return
    try:
        reopen_rounds(writer)
        moved = _respell(writer)
        context.observer.say(f"Moved {counted(moved, 'stored URL')} to the spelling that today's URL rules give.")
        if read_backup(writer.files).webpage:  # or a repair would bring the old spellings back
            write_backup(writer.snapshot)
    except parquet.DamageError as error:  # a crawl can go on without its history
        context.observer.say(f"Warning: stored URLs may keep an older spelling. {error}")
    close_rounds(writer)
