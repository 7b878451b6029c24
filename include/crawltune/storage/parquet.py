"""Reads and writes Parquet files as streams of tables."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import accumulate
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from crawltune.errors import CrawlError
from crawltune.model.files import DataFile
from crawltune.storage import recent
from crawltune.storage.fs import Files
from crawltune.storage.records import R, schema_of, to_records, to_table
from crawltune.storage.schemas import part_of
from crawltune.support import batches

_TIMESTAMP = pa.timestamp("us", "UTC")
# Most values of these differ, so a dictionary would only cost time.
_UNIQUE: tuple[str, ...] = ("text", "title", "signature", "url_hash", "robots", "etag", "score", "cash", "warc_offset")
_UNIQUE += ("replaces", "url_key")
# To pick a few rows, their whole group is decoded. Unpacking these would take three times as long, and saves little.
_UNPACKED = ("url_hash", "url_key", "score", "cash")
_FEW_VALUES = ("host", "status", "content_type", "warc_file", "text_file")  # only picked rows need these spelled out
_EMPTY = b"crawltune.empty"  # in the footer: the columns that hold only nulls
_SIFTED_ROWS = 16_384
_TINY_BYTES = 16 << 10  # the footer of a wide table takes as much
_UNPACKED_FILE: dict[str, Any] = {"compression": "none", "use_dictionary": False}
# Only `url` gets statistics, by which a reader skips row groups.
_ALWAYS = {"write_batch_size": 16_384, "write_statistics": ["url"], "write_page_checksum": True}


class DamageError(CrawlError):
    def __init__(self, files: Files, path: str, reason: str) -> None:
        self.path = path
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
        _as_timestamps(column) if kind == _TIMESTAMP else column
        for kind, column in zip(on_disk.types, batches.conform(table, schema).columns, strict=True)
    ]
    return pa.table(columns, schema=on_disk)


def _as_seconds(times: pa.ChunkedArray) -> pa.ChunkedArray:
    if times.null_count == len(times):
        return pa.nulls(len(times), pa.float64())
    return pc.divide(times.cast(pa.int64()).cast(pa.float64(), safe=False), 1e6)


def _loaded(table: pa.Table, schema: pa.Schema) -> pa.Table:
    found = dict(zip(table.schema.names, table.columns, strict=True))
    columns = [found[field.name] if field.name in found else pa.nulls(len(table), field.type) for field in schema]
    return pa.table([_as_seconds(each) if each.type == _TIMESTAMP else each for each in columns], schema=schema)


def _packing(schema: pa.Schema, for_picking: bool) -> dict[str, Any]:
    leaves = [f"{f.name}.list.element" if pa.types.is_list(f.type) else f.name for f in schema]
    repeating = [
        name for name, field in zip(leaves, schema, strict=True) if name not in _UNIQUE and not _is_time(field)
    ]
    by_prefix = ["url"] if "url_hash" in leaves else []  # sorted and distinct, so each starts like the one before
    encodings = dict.fromkeys(by_prefix, "DELTA_BYTE_ARRAY")
    packed = [name for name in leaves if not (for_picking and name in _UNPACKED)]
    if for_picking:
        encodings["url_hash"] = "DELTA_BINARY_PACKED"  # which drops the unused half of its bits
    return {
        "compression": {name: "zstd" if name in packed else "none" for name in leaves},
        "compression_level": dict.fromkeys(packed, 1),
        "use_dictionary": [name for name in repeating if name not in by_prefix],
        "column_encoding": encodings,
    }


class Groups:
    """Is called with each table, and writes it as a row group. `for_picking` favours `sift` over the file's size."""

    def __init__(self, file: IO[bytes], schema: pa.Schema, stack: ExitStack, *, for_picking: bool) -> None:
        self._file, self._schema, self._stack = file, schema, stack
        self._on_disk = stored_schema(schema)
        self._packing = partial(_packing, schema, for_picking)
        self._empty = set(schema.names if for_picking else ())
        self._writer: pq.ParquetWriter | None = None
        self.small: pa.Table | None = None  # an only group, held until it is known whether packing is worth its set-up
        self.rows = 0
        self.bytes = 0  # known once `writing` has ended

    def _write(self, packing: Callable[[], dict[str, Any]], *groups: pa.Table | None) -> pq.ParquetWriter:
        if not self._writer:
            opened = pq.ParquetWriter(self._file, self._on_disk, **_ALWAYS, **packing())
            self._writer = self._stack.enter_context(opened)
        for group in filter(None, groups):
            self._writer.write_table(group)
        return self._writer

    def __call__(self, table: pa.Table) -> None:
        if not len(table):
            return
        group = stored(table, self._schema, self._on_disk)
        self._empty -= {name for name in self._empty if group[name].null_count < len(group)}
        if self.rows or group.get_total_buffer_size() > recent.MOST_BYTES:
            self._write(self._packing, self.small, group)
            self.small = None
        else:
            self.small = group
        self.rows += len(group)

    def end(self) -> None:
        is_tiny = not self.small or self.small.get_total_buffer_size() < _TINY_BYTES
        writer = self._write(_UNPACKED_FILE.copy if is_tiny else self._packing, self.small)
        if self._empty:
            writer.add_key_value_metadata({_EMPTY: " ".join(sorted(self._empty))})


@contextmanager
def writing_to(file: IO[bytes], schema: pa.Schema, *, for_picking: bool = False) -> Iterator[Groups]:
    with ExitStack() as stack:
        yield (groups := Groups(file, schema, stack, for_picking=for_picking))
        groups.end()


@contextmanager
def writing(files: Files, path: str, schema: pa.Schema, *, for_picking: bool = False) -> Iterator[Groups]:
    with files.create(path) as file:
        with writing_to(file, schema, for_picking=for_picking) as groups:
            yield groups
        groups.bytes = file.tell()
    if groups.small:
        recent.remember(files, path, _loaded(groups.small, schema))


def write(files: Files, path: str, schema: pa.Schema, tables: Iterable[pa.Table]) -> DataFile:
    """Each table becomes a row group."""
    with writing(files, path, schema) as groups:
        for table in tables:
            groups(table)
    return DataFile(path, groups.rows, groups.bytes)


@contextmanager
def _opened(files: Files, path: str, coded: Sequence[str] | None = None) -> Iterator[pq.ParquetFile]:
    try:
        local = files.local_path(path)
        with pa.OSFile(local) if local else files.open(path) as file:
            yield pq.ParquetFile(file, page_checksum_verification=True, pre_buffer=False, read_dictionary=coded)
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
    if (known := recent.recall(files, path)) is not None:
        yield from batches.slices(batches.conform(known, wanted), rows)
        return
    with _opened(files, path) as file:
        present = _present(file, wanted)
        for batch in file.iter_batches(rows, columns=present, use_threads=False):
            yield _loaded(pa.Table.from_batches([batch]), wanted)


def read_start(files: Files, file: DataFile, schema: pa.Schema) -> Iterator[pa.Table]:
    """As many of its first rows as `file` says."""
    left = file.rows
    for table in read(files, file.path, schema):
        yield table.slice(0, left)
        if (left := left - len(table)) <= 0:
            return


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


def _ranges(file: pq.ParquetFile, column: str) -> list[tuple[Any, Any] | None]:
    place = file.schema_arrow.get_field_index(column)
    found = (file.metadata.row_group(number).column(place).statistics for number in range(file.num_row_groups))
    return [(each.min, each.max) if each and each.has_min_max else None for each in found]


def ranges(files: Files, path: str, column: str) -> list[tuple[Any, Any] | None]:
    """The least and the greatest value in each row group, where the file tells them."""
    with _opened(files, path) as file:
        return _ranges(file, column)


def sift(
    files: Files,
    path: str,
    schema: pa.Schema,
    by: pa.Schema,
    choose: Callable[[int, pa.Table], NDArray[np.int64]],
    may_hold: Callable[[str, str], object] | None = None,
) -> Iterator[pa.Table]:
    """Some rows of a file. Other columns than `by` are read only of the row groups in which rows are chosen.

    `choose` gets the number of a group's first row, and its columns `by`, and returns places in the group.
    A group is passed over if `may_hold` denies its least and greatest URL.
    """
    with _opened(files, path, [name for name in _FEW_VALUES if name in {*schema.names, *by.names}]) as file:
        empty = (file.metadata.metadata or {}).get(_EMPTY, b"").decode().split()
        # Some column must be read, to tell how many rows there are.
        first = [name for name in _present(file, by) if name not in empty] or _present(file, by)
        others = [name for name in _present(file, schema) if name not in first and name not in empty]

        def chosen() -> Iterator[pa.Table]:
            start = 0
            for number, bounds in enumerate(_ranges(file, "url")):
                if not (may_hold and bounds) or may_hold(*bounds):
                    rows = file.read_row_group(number, first, use_threads=False)
                    if len(places := choose(start, _loaded(rows, by))):
                        rest = file.read_row_group(number, others, use_threads=False)
                        yield batches.beside(rows, rest).take(places)
                start += file.metadata.row_group(number).num_rows

        for rows in batches.rechunk(chosen(), _SIFTED_ROWS):
            yield _loaded(rows, schema).combine_chunks()


def group_starts(files: Files, path: str) -> list[int]:
    with _opened(files, path) as file:
        sizes = (file.metadata.row_group(number).num_rows for number in range(file.num_row_groups))
        return list(accumulate(sizes, initial=0))


def group(files: Files, path: str, schema: pa.Schema, number: int) -> pa.Table:
    with _opened(files, path) as file:
        present = _present(file, schema)
        return _loaded(file.read_row_group(number, present, use_threads=False), schema)
