"""Operations on streams of Arrow tables, in memory that does not grow with the stream."""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

CHUNK_ROWS = 65_536
SORT_IN_MEMORY_BYTES = 48 << 20
DUCKDB_MEMORY = "320MB"


class _WithoutPandas:
    def find_spec(self, name: str, *_: Any) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def keep_pandas_out() -> None:
    """Arrow looks for pandas once, and spends a third of a second importing it. Have it look while none is there."""
    sys.meta_path.insert(0, finder := _WithoutPandas())
    try:
        pa.array([0])
    finally:
        sys.meta_path.remove(finder)


def pattern_fault(pattern: str) -> str | None:
    """Why Arrow, whose engine is RE2, cannot match with this pattern."""
    try:
        pc.match_substring_regex(pa.array([""]), pattern)
    except (pa.ArrowInvalid, UnicodeError) as error:
        return str(error)
    return None


def conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The schema's columns in its order; those that the table lacks are null."""
    if table.schema.equals(schema):
        return table
    present = set(table.schema.names)
    if present.issuperset(names := schema.names) and (chosen := table.select(names)).schema.equals(schema):
        return chosen
    columns = [table[f.name] if f.name in present else pa.nulls(len(table), f.type) for f in schema]
    return pa.table(columns, schema=schema)


def nulls_like(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """For `pc.if_else` on texts. Given None, that of pyarrow 23, which Airflow 3.2 pins, garbles a slice of them."""
    return pa.nulls(len(column), column.type)


def with_columns(table: pa.Table, **columns: Any) -> pa.Table:
    """With these in place of its columns of the same names."""
    for name, column in columns.items():
        place = table.schema.get_field_index(name)
        table = table.set_column(place, table.schema.field(place), column)
    return table


def beside(*tables: pa.Table) -> pa.Table:
    """The columns of equally long tables. Of two with one name, the later counts."""
    return pa.table({name: table[name] for table in tables for name in table.schema.names})


@lru_cache(64)
def empty(schema: pa.Schema) -> pa.Table:
    return schema.empty_table()  # which takes half a millisecond for a wide schema


def gather(tables: Iterable[pa.Table], schema: pa.Schema) -> pa.Table:
    return pa.concat_tables([empty(schema), *tables])


def peek(tables: Iterator[pa.Table]) -> tuple[pa.Table, Iterator[pa.Table]]:
    """The first table of a stream that has one, and the whole stream."""
    first = next(tables)
    return first, chain([first], tables)


def start_of(tables: Iterator[pa.Table], most: int) -> tuple[list[pa.Table], bool]:
    """A stream's first tables, until they have more than so many rows, and whether the stream ended before that."""
    first = []
    for table in tables:
        first.append(table)
        if (most := most - len(table)) < 0:
            return first, False
    return first, True


def slices(table: pa.Table, size: int) -> Iterator[pa.Table]:
    return (table.slice(start, size) for start in range(0, len(table), size))


def rows(table: pa.Table) -> Iterator[tuple[Any, ...]]:
    return zip(*(column.to_pylist() for column in table.columns), strict=True)


def counts(column: pa.ChunkedArray) -> dict[Any, int]:
    found = pc.value_counts(column)
    return dict(zip(found.field("values").to_pylist(), found.field("counts").to_pylist(), strict=True))


def window(tables: Iterable[pa.Table], start: int, count: int) -> tuple[list[pa.Table], int]:
    """So many rows of a stream from `start` on, and the length of the whole."""
    shown = []
    total = 0
    for table in tables:
        first, last = max(0, start - total), min(len(table), start + count - total)
        shown += [table.slice(first, last - first)] if first < last else []
        total += len(table)
    return shown, total


def runs(table: pa.Table, column: str) -> Iterator[tuple[Any, pa.Table]]:
    """Each stretch of rows with one value in `column`, with that value."""
    if len(table):
        encoded = pc.run_end_encode(table[column].combine_chunks())
        bounds = pairwise([0, *encoded.run_ends.to_pylist()])
        for value, (start, end) in zip(encoded.values.to_pylist(), bounds, strict=True):
            yield value, table.slice(start, end - start)


def sort(table: pa.Table, columns: Sequence[str]) -> pa.Table:
    """A stable, ascending sort."""
    if len(table) < 2:
        return table
    if len(columns) == 1 and pa.types.is_string(table[columns[0]].type) and not table[columns[0]].null_count:
        # Link targets repeat a lot, and ranking the distinct ones is far cheaper than comparing them all.
        encoded = table[columns[0]].combine_chunks().dictionary_encode()
        ranks = pc.rank(encoded.dictionary).to_numpy()[encoded.indices.to_numpy()]
        return table.take(np.argsort(ranks, kind="stable"))
    return table.sort_by([(name, "ascending") for name in columns])


@contextmanager
def spilling_database(scratch: str | None) -> Iterator[DuckDBPyConnection]:
    """A DuckDB that spills to a folder below `scratch` rather than outgrow its memory."""
    import duckdb

    with tempfile.TemporaryDirectory(dir=scratch, prefix="spill-") as folder:
        config: dict[str, Any] = {"memory_limit": DUCKDB_MEMORY, "temp_directory": folder, "threads": 1}
        with duckdb.connect(config=config) as database:
            yield database


def reader(tables: Iterable[pa.Table], schema: pa.Schema) -> pa.RecordBatchReader:
    return pa.RecordBatchReader.from_batches(schema, (batch for table in tables for batch in table.to_batches()))


def query(database: DuckDBPyConnection, sql: str, schema: pa.Schema) -> Iterator[pa.Table]:
    for batch in database.sql(sql).to_arrow_reader(CHUNK_ROWS):
        yield pa.Table.from_batches([batch]).cast(schema)


def sort_stream(tables: Iterable[pa.Table], columns: Sequence[str], scratch: str | None) -> Iterator[pa.Table]:
    """The rows in ascending order. Arrow sorts a short stream, which spares loading DuckDB; DuckDB a long one."""
    stream = iter(tables)
    buffered = []
    size = 0
    for table in stream:
        buffered.append(table)
        size += table.nbytes
        if size > SORT_IN_MEMORY_BYTES:
            order = ", ".join(f'"{name}"' for name in columns)
            with spilling_database(scratch) as database:
                database.register("records", reader(chain(buffered, stream), table.schema))
                yield from query(database, f"SELECT * FROM records ORDER BY {order}", table.schema)
            return
    if buffered:
        whole = sort(pa.concat_tables(buffered), columns)
        for start in range(0, len(whole), CHUNK_ROWS):
            yield whole.slice(start, CHUNK_ROWS)


class _Side:
    """One of some sorted streams, read as far as the others need."""

    def __init__(self, tables: Iterable[pa.Table], schema: pa.Schema, column: str) -> None:
        self._tables = iter(tables)
        self._column = column
        self.buffered = empty(schema)
        self._ahead = next(self._tables, None)

    @property
    def ended(self) -> bool:
        return self._ahead is None

    def last(self) -> Any:
        return self.buffered[self._column][-1].as_py()

    def fill(self) -> None:
        """Read until two values are held: only then is the first known to be complete."""
        while not self.ended and (not len(self.buffered) or self.buffered[self._column][0].as_py() == self.last()):
            self.buffered = pa.concat_tables([self.buffered, self._ahead])
            self._ahead = next(self._tables, None)

    def take_before(self, limit: Any) -> pa.Table:
        count = pc.sum(pc.less(self.buffered[self._column], limit)).as_py() or 0
        taken = self.buffered.slice(0, count)
        self.buffered = self.buffered.slice(count)
        return taken


def align_all(streams: Sequence[tuple[Iterable[pa.Table], pa.Schema]], column: str) -> Iterator[tuple[pa.Table, ...]]:
    """Cut streams sorted by `column` at the same places, so that all the rows with one value come together."""
    sides = [_Side(tables, schema, column) for tables, schema in streams]
    while True:
        for side in sides:
            side.fill()
        limits = [side.last() for side in sides if not side.ended]
        if not limits:
            if any(len(side.buffered) for side in sides):
                yield tuple(side.buffered for side in sides)
            return
        yield tuple(side.take_before(min(limits)) for side in sides)


def align(
    left: Iterable[pa.Table], left_schema: pa.Schema, right: Iterable[pa.Table], right_schema: pa.Schema, column: str
) -> Iterator[tuple[pa.Table, ...]]:
    return align_all([(left, left_schema), (right, right_schema)], column)


def rechunk(tables: Iterable[pa.Table], rows: int = CHUNK_ROWS) -> Iterator[pa.Table]:
    """Join small tables until each but the last has at least `rows` rows."""
    buffered: list[pa.Table] = []
    count = 0
    for table in tables:
        buffered.append(table)
        count += len(table)
        if count >= rows:
            yield pa.concat_tables(buffered)
            buffered = []
            count = 0
    if count:
        yield pa.concat_tables(buffered)
