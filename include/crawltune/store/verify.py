"""Reads every file that the last commit names, and says which are damaged."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.errors import CrawlError, describe
from crawltune.files import Files
from crawltune.store import parquet, warc
from crawltune.store.manifest import FileEntry, Manifest
from crawltune.store.schemas import FETCH_LIST, FETCHED, HOST, LINK, PARSED, WEBPAGE

_TABLES = {"webpage": WEBPAGE, "host": HOST, "link": LINK}
_ROWS = 2048

Check = Callable[[], str | None]  # returns what is wrong


def _table(files: Files, entry: FileEntry, schema: pa.Schema) -> str | None:
    rows = sum(map(len, parquet.read(files, entry["path"], schema, rows=_ROWS)))
    return None if rows == entry.get("rows", rows) else f"it has {rows:,} rows, not {entry['rows']:,}"


def _archive(files: Files, part: FileEntry) -> str | None:
    """Gzip's checksum covers each record."""
    with files.open(part["path"]) as file:
        intact = sum(len(member) for member, _ in warc.intact_records(file))
    return None if intact == part["bytes"] else f"it is not valid from byte {intact:,} of {part['bytes']:,}"


def _pointers(files: Files, path: str, sizes: dict[str, int]) -> str | None:
    names, limits = pa.array(sizes.keys(), pa.string()), pa.array(sizes.values(), pa.int64())
    for pages in parquet.read(files, path, WEBPAGE, ("url", "warc_file", "warc_offset", "text_file", "text_row")):
        copies = pages.filter(pc.is_valid(pages["text_file"]))
        for file, place in (("warc_file", "warc_offset"), ("text_file", "text_row")):
            is_inside = pc.fill_null(pc.less(copies[place], limits.take(pc.index_in(copies[file], names))), False)
            if len(lost := copies.filter(pc.invert(is_inside))):
                return f"the copy of {lost['url'][0]} should be in {lost[file][0]}, which does not hold it"
    return None


def _checks(files: Files, manifest: Manifest) -> Iterator[tuple[str, Check]]:
    sizes: dict[str, int] = {}
    for segment in manifest.segments:
        texts = [*segment.parsed, *segment.earlier_parsed, *segment.reparsed]
        indexes = [{"path": part["index"]} for part in segment.fetched]
        for entries, schema in (
            (segment.lists, FETCH_LIST),
            (segment.hosts, HOST),
            (texts, PARSED),
            (indexes, FETCHED),
        ):
            yield from ((entry["path"], partial(_table, files, entry, schema)) for entry in entries)
        yield from ((part["path"], partial(_archive, files, part)) for part in segment.fetched)
        sizes |= {part["path"]: part["bytes"] for part in segment.fetched} | {
            each["path"]: each["rows"] for each in texts
        }
    for name, schema in _TABLES.items():
        yield from ((entry["path"], partial(_table, files, entry, schema)) for entry in manifest.tables[name])
    yield from ((path, partial(_pointers, files, path, sizes)) for path in manifest.paths("webpage"))


def verify(files: Files, manifest: Manifest) -> dict[str, str | None]:
    """Each file, with what is wrong with it."""
    found: dict[str, str | None] = {}
    for path, check in _checks(files, manifest):
        try:
            found[path] = found.get(path) or check()
        except FileNotFoundError:
            found[path] = "it is missing"
        except parquet.DamageError as error:
            found[path] = error.reason
        except (CrawlError, OSError) as error:
            found[path] = describe(error) if isinstance(error, OSError) else str(error)
    return found
