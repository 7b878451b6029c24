"""Reads and writes Parquet files as streams of tables."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from crawltune import batches
from crawltune.errors import CrawlError
from crawltune.model.files import DataFile
from crawltune.storage.files import Files
from crawltune.storage.records import R, schema_of, to_records, to_table
from crawltune.storage.schemas import part_of

_TIMESTAMP = pa.timestamp("us", "UTC")
_SEARCHED = ("url",)  # only these get statistics, by which a reader skips row groups
# Most values of these differ, so a dictionary would only cost time.
_UNIQUE = ("text", "title", "signature", "url_hash", "robots", "etag", "score", "cash", "warc_offset")


class DamageError(CrawlError):
    def __init__(self, files: Files, path: str, reason: str) -> None:
        self.reason = ascii(" ".join(reason.split()))[1:-1].rstrip(".")
        super().__init__(
            f"Cannot read the crawl's file {files.location}/{path}: {self.reason}. "
            "`crawltune verify` checks them all, and with --repair mends the crawl."
        )


def _is_time(field: pa.Field) -> bool:
    return bool(field.metadata)


def stored_schema(schema: pa.Schema) -> pa.Schema:
    return pa.schema([(field.name, _TIMESTAMP if _is_time(field) else field.type) for field in schema])


def _as_timestamps(seconds: pa.ChunkedArray) -> pa.ChunkedArray:
    if seconds.null_count == len(seconds):
        return pa.nulls(len(seconds), _TIMESTAMP)
    return pc.floor(pc.add(pc.multiply(seconds, 1e6), 0.5)).cast(pa.int64(), safe=False).cast(_TIMESTAMP)


def stored(table: pa.Table, schema: pa.Schema, on_disk: pa.Schema) -> pa.Table:
    columns = [
        _as_timestamps(column) if _is_time(field) else column
        for field, column in zip(schema, batches.conform(table, schema).columns, strict=True)
    ]
    return pa.table(columns, schema=on_disk)


def _loaded(table: pa.Table, schema: pa.Schema) -> pa.Table:
    for number, field in enumerate(table.schema):
        if field.type == _TIMESTAMP:
            seconds = pc.divide(table[number].cast(pa.int64()).cast(pa.float64(), safe=False), 1e6)
            table = table.set_column(number, field.name, seconds)
    return batches.conform(table, schema)


@contextmanager
def writing_to(file: IO[bytes], schema: pa.Schema) -> Iterator[Callable[[pa.Table], None]]:
    """Yields a function that writes a table as a row group."""
    on_disk = stored_schema(schema)
    leaves = [f"{f.name}.list.element" if pa.types.is_list(f.type) else f.name for f in schema]
    repeating = [
        name for name, field in zip(leaves, schema, strict=True) if name not in _UNIQUE and not _is_time(field)
    ]
    by_prefix = ["url"] if "url_hash" in leaves else []  # sorted and distinct, so each starts like the one before
    with pq.ParquetWriter(
        file,
        on_disk,
        compression="zstd",
        compression_level={name: -1 if name == "text" else 1 for name in leaves},  # text is most of the work
        use_dictionary=[name for name in repeating if name not in by_prefix],
        column_encoding=dict.fromkeys(by_prefix, "DELTA_BYTE_ARRAY"),
        write_batch_size=16_384,
        write_statistics=[name for name in leaves if name in _SEARCHED],
        write_page_checksum=True,
    ) as writer:
        yield lambda table: writer.write_table(stored(table, schema, on_disk)) if len(table) else None


@contextmanager
def writing(files: Files, path: str, schema: pa.Schema) -> Iterator[Callable[[pa.Table], None]]:
    with files.create(path) as file, writing_to(file, schema) as add:
        yield add


def write(files: Files, path: str, schema: pa.Schema, tables: Iterable[pa.Table]) -> DataFile:
    """Each table becomes a row group."""
    rows = 0
    with files.create(path) as file:
        with writing_to(file, schema) as add:
            for table in tables:
                add(table)
                rows += len(table)
        return DataFile(path, rows, file.tell())


@contextmanager
def _opened(files: Files, path: str) -> Iterator[pq.ParquetFile]:
    try:
        local = files.local_path(path)
        with pa.OSFile(local) if local else files.open(path) as file:
            yield pq.ParquetFile(file, page_checksum_verification=True, pre_buffer=False)
    except FileNotFoundError:
        raise DamageError(files, path, "it is missing") from None
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise DamageError(files, path, str(error)) from None


def _present(file: pq.ParquetFile, schema: pa.Schema) -> list[str]:
    names = set(file.schema_arrow.names)
    return [name for name in schema.names if name in names]


def read(
    files: Files, path: str, schema: pa.Schema, columns: Sequence[str] | None = None, rows: int = batches.CHUNK_ROWS
) -> Iterator[pa.Table]:
    wanted = part_of(schema, columns)
    with _opened(files, path) as file:
        present = _present(file, wanted)
        for batch in file.iter_batches(rows, columns=present, use_threads=False):
            yield _loaded(pa.Table.from_batches([batch]), wanted)


def read_records(files: Files, path: str, kind: type[R], columns: Sequence[str] | None = None) -> Iterator[R]:
    for table in read(files, path, schema_of(kind), columns, rows=4096):
        yield from to_records(kind, table)


def write_records(files: Files, path: str, kind: type[R], records: Sequence[R]) -> DataFile:
    return write(files, path, schema_of(kind), [to_table(kind, records)])


def pick(files: Files, path: str, schema: pa.Schema, numbers: list[int]) -> Iterator[pa.Table]:
    """The rows with these ascending numbers. Only their row groups are read."""
    with _opened(files, path) as file:
        present = _present(file, schema)
        start = 0
        for group in range(file.num_row_groups):
            end = start + file.metadata.row_group(group).num_rows
            if inside := numbers[bisect_left(numbers, start) : bisect_left(numbers, end)]:
                yield _loaded(file.read_row_group(group, present).take([n - start for n in inside]), schema)
            start = end


def ranges(files: Files, path: str, column: str) -> list[tuple[Any, Any] | None]:
    """The least and the greatest value in each row group, where the file tells them."""
    with _opened(files, path) as file:
        place = file.schema_arrow.get_field_index(column)
        found = (file.metadata.row_group(number).column(place).statistics for number in range(file.num_row_groups))
        return [(each.min, each.max) if each and each.has_min_max else None for each in found]


def group(files: Files, path: str, schema: pa.Schema, number: int) -> pa.Table:
    with _opened(files, path) as file:
        present = _present(file, schema)
        return _loaded(file.read_row_group(number, present, use_threads=False), schema)
