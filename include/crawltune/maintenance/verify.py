"""Reads every file that the last commit names, and says which are damaged."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.errors import CrawlError, describe
from crawltune.model.files import DataFile, Layer, PageFile, WarcFile
from crawltune.storage import parquet
from crawltune.storage.archive import warc
from crawltune.storage.archive.texts import POINTERS
from crawltune.storage.catalog.segment_lists import read_segment_list
from crawltune.storage.catalog.snapshot import Snapshot
from crawltune.storage.fs import Files
from crawltune.storage.schemas import CHECK, DELTA, FETCH_LIST, FETCHED, HOST, LINK, PARSED, SENT, TEMPLATE, WEBPAGE
from crawltune.storage.tables.pages import PageTable

_ROWS = 2048

Check = Callable[[], str | None]  # returns what is wrong

REPAIRING = "repairing.json"


def _table(files: Files, path: str, schema: pa.Schema, expected: int | None) -> str | None:
    rows = sum(map(len, parquet.read(files, path, schema, rows=_ROWS)))
    return None if expected in (rows, None) else f"it has {rows:,} rows, not {expected:,}"


def _archive(files: Files, part: WarcFile) -> str | None:
    """Gzip's checksum covers each record."""
    with files.open(part.path) as file:
        intact = sum(len(member) for member, _ in warc.intact_records(file))
    return None if intact == part.bytes else f"it is not valid from byte {intact:,} of {part.bytes:,}"


def _pointers(table: PageTable, listed: PageFile, sizes: dict[str, int]) -> str | None:
    names, limits = pa.array(sizes.keys(), pa.string()), pa.array(sizes.values(), pa.int64())
    for pages in table.read(listed, ("url", *POINTERS)):
        for file, place in (("warc_file", "warc_offset"), ("text_file", "text_row")):
            copies = pages.filter(pc.is_valid(pages[file]))
            is_inside = pc.fill_null(pc.less(copies[place], limits.take(pc.index_in(copies[file], names))), False)
            if len(lost := copies.filter(pc.invert(is_inside))):
                return f"the copy of {lost['url'][0]} should be in {lost[file][0]}, which does not hold it"
    return None


def _checks(snapshot: Snapshot, with_pointers: bool) -> Iterator[tuple[str, Check]]:
    files = snapshot.files
    tables = snapshot.manifest.tables
    sizes: dict[str, int] = {}
    listed: list[tuple[Sequence[DataFile], pa.Schema]] = []
    segments = []
    for segment_list in snapshot.manifest.segment_lists:
        try:
            segments += read_segment_list(files, segment_list)
            yield segment_list.path, lambda: None
        except parquet.DamageError as error:
            yield segment_list.path, partial(str, error.reason)
            with_pointers = False  # the files that it listed would all seem lost
    for segment in (*segments, *snapshot.manifest.segments):
        texts = [*segment.parsed, *segment.earlier_parsed, *segment.reparsed]
        listed += [(segment.lists, FETCH_LIST), (segment.hosts, HOST), (texts, PARSED)]
        for part in segment.fetched:
            yield part.index, partial(_table, files, part.index, FETCHED, None)
            yield part.path, partial(_archive, files, part)
        sizes |= {part.path: part.bytes for part in segment.fetched} | {each.path: each.rows for each in texts}
    listed += [([file], DELTA if file.layer == Layer.DELTA else WEBPAGE) for file in tables.webpage]
    listed += [(tables.host, HOST), (tables.link, LINK), (tables.template, TEMPLATE), (tables.check, CHECK)]
    for group, schema in listed:
        yield from ((file.path, partial(_table, files, file.path, schema, file.rows)) for file in group)
    for state in snapshot.manifest.indexes.values():
        yield from ((path, partial(_table, files, path, SENT, None)) for path in state.sent.values())
    if with_pointers:
        yield from ((file.path, partial(_pointers, snapshot.pages, file, sizes)) for file in tables.webpage)


def unfinished_repair(files: Files) -> list[int]:
    """The buckets of `webpage` that an interrupted repair had begun to rebuild."""
    return json.loads(files.read(REPAIRING)) if REPAIRING in files.names("") else []


def verify(snapshot: Snapshot, *, with_pointers: bool = True) -> dict[str, str | None]:
    """Each file, with what is wrong with it."""
    found: dict[str, str | None] = {}
    if with_pointers and unfinished_repair(snapshot.files):
        found[REPAIRING] = "a repair was interrupted, and part of the table may be missing"
    for path, check in _checks(snapshot, with_pointers):
        try:
            found[path] = found.get(path) or check()
        except FileNotFoundError:
            found[path] = "it is missing"
        except parquet.DamageError as error:
            found[error.path] = error.reason  # a base is read with its delta, which may be the one at fault
        except (CrawlError, OSError) as error:
            found[path] = describe(error) if isinstance(error, OSError) else str(error)
    return found
