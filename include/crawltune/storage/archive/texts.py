"""The stored copies of pages: their parsed text, and the responses that it came from."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import NamedTuple

import pyarrow as pa

from crawltune.errors import CrawlError
from crawltune.model.files import ParsedFile
from crawltune.model.page import Page
from crawltune.model.parsed import ParsedPage
from crawltune.parse.decode.compression import decompress
from crawltune.storage import parquet
from crawltune.storage.archive import warc
from crawltune.storage.fs import Files
from crawltune.storage.records import to_records
from crawltune.storage.schemas import PARSED, part_of
from crawltune.support import batches
from crawltune.support.lru import LruCache

TEXT_PLACE = ("text_file", "text_row")
POINTERS = ("warc_file", "warc_offset", *TEXT_PLACE)  # the columns that say where a page's copy lies
PAGES_AT_ONCE = 2048
_KEPT_BYTES = 48 << 20


class StoredResponse(NamedTuple):
    """A copy as parsers take it: the rendered page if there is one, and else the body, decompressed."""

    headers: list[tuple[str, str]]
    body: bytes
    is_truncated: bool = False

    @classmethod
    def of(cls, copy: warc.Capture, limit: int) -> StoredResponse:
        """Raises ValueError for a body that cannot be decompressed."""
        lines = list(warc.header_lines(copy.head))
        if copy.rendered is not None:
            return cls([*lines, ("content-type", warc.RENDERED_TYPE)], copy.rendered)
        return cls(lines, *decompress(copy.body, warc.joined(lines, "content-encoding"), limit))


class TextStore:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._local_path = lru_cache(256)(files.local_path)
        self.is_local = bool(files.local_path(""))
        self._starts = lru_cache(256)(partial(parquet.group_starts, files))
        self._groups = LruCache[tuple[str, int, tuple[str, ...]], pa.Table](_KEPT_BYTES)

    def scan(self, file: ParsedFile, columns: Sequence[str]) -> Iterator[pa.Table]:
        """The rows of one file, with TEXT_PLACE added."""
        first = 0
        for rows in parquet.read(self._files, file.path, PARSED, columns, PAGES_AT_ONCE):
            numbers = pa.arange(first, first := first + len(rows))
            yield rows.append_column("text_file", pa.repeat(file.path, len(rows))).append_column("text_row", numbers)

    def write(self, path: str, rows: Iterable[pa.Table]) -> ParsedFile:
        file = parquet.write(self._files, path, PARSED, rows)
        return ParsedFile(file.path, file.rows, file.bytes, outlinks=0)

    def join_sorted(self, pages: Iterable[pa.Table], columns: Sequence[str]) -> Iterator[pa.Table]:
        """Pages that are sorted by TEXT_PLACE, with these columns of their copies. A page without one gets nulls."""
        schema = part_of(PARSED, columns)
        for table in pages:
            for path, rest in batches.runs(table, "text_file"):
                if not path or not columns:
                    yield batches.conform(rest, pa.unify_schemas([rest.schema, schema]))
                    continue
                for texts in parquet.pick(self._files, path, schema, rest["text_row"].to_pylist()):
                    yield batches.beside(rest.slice(0, len(texts)), texts)
                    rest = rest.slice(len(texts))

    def join(self, pages: Iterable[pa.Table], columns: Sequence[str], scratch: str | None = None) -> Iterator[pa.Table]:
        """In the order in which the text is stored, so that each file is read once, front to back."""
        return self.join_sorted(batches.sort_stream(pages, TEXT_PLACE, scratch), columns)

    def copy_of(self, page: Page, columns: Sequence[str] | None = None) -> ParsedPage | None:
        if page.text_file is None or page.text_row is None:
            return None
        return to_records(
            ParsedPage, next(parquet.pick(self._files, page.text_file, part_of(PARSED, columns), [page.text_row]))
        )[0]

    def row(self, path: str | None, number: int | None, columns: tuple[str, ...]) -> ParsedPage | None:
        """For many calls, on rows that lie near each other. None if it is lost or damaged."""
        if path is None or number is None:
            return None
        with suppress(parquet.DamageError):
            group = bisect_right(starts := self._starts(path), number) - 1
            if (rows := self._groups.get((path, group, columns))) is None:
                rows = parquet.group(self._files, path, part_of(PARSED, columns), group)
                self._groups.put((path, group, columns), rows, rows.nbytes)
            return to_records(ParsedPage, rows.slice(number - starts[group], 1))[0]
        return None

    def _record(self, path: str, offset: int) -> warc.Capture | None:
        with self._files.open(path) as file:
            file.seek(offset)
            return warc.read_capture(file)

    def record(self, path: str | None, offset: int | None) -> warc.Capture | None:
        """None if it is lost or damaged."""
        with suppress(FileNotFoundError):
            return self._record(path, offset) if path and offset is not None else None
        return None

    def header(self, path: str | None, offset: int | None) -> warc.Header | None:
        """What a 304 needs of the record. None if it is lost or damaged."""
        if path and offset is not None:
            local = self._local_path(path)
            with (
                suppress(FileNotFoundError),
                open(local, "rb", buffering=0) if local else self._files.open(path) as file,
            ):
                file.seek(offset)
                return warc.read_header(file)
        return None

    def response(self, path: str | None, offset: int | None, limit: int) -> StoredResponse | None:
        """None if it is lost or damaged."""
        with suppress(ValueError):
            if copy := self.record(path, offset):
                return StoredResponse.of(copy, limit)
        return None

    def headers_of(self, page: Page) -> list[tuple[str, str]]:
        if page.warc_file is None or page.warc_offset is None:
            return []
        if not (copy := self._record(page.warc_file, page.warc_offset)):
            raise CrawlError("The page's response is damaged in its WARC file. `crawltune verify` checks all files.")
        return list(warc.header_lines(copy.head))
