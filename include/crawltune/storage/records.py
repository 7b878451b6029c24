"""Converts between typed records and Arrow tables, a column at a time."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from enum import Enum
from functools import cache
from itertools import repeat
from types import UnionType
from typing import Any, NamedTuple, TypeVar, Union, get_args, get_origin

import pyarrow as pa
from msgspec import NODEFAULT, Struct, structs

from crawltune.model.values import Int32, Time
from crawltune.support import batches

R = TypeVar("R", bound=Struct)
_TYPES = {Int32: pa.int32(), int: pa.int64(), float: pa.float64(), str: pa.string(), bool: pa.bool_()}
_TYPES |= {list[str]: pa.list_(pa.string()), list[int]: pa.list_(pa.int64())}


class _Column(NamedTuple):
    field: pa.Field
    default: Any
    members: dict[Any, Enum] | None  # by value, if it holds an enumeration


def _column(info: structs.FieldInfo) -> _Column:
    kind = get_args(info.type)[0] if get_origin(info.type) in (Union, UnionType) else info.type
    default = None if info.default is NODEFAULT else info.default
    if kind == Time:
        return _Column(pa.field(info.encode_name, pa.float64(), metadata={"unit": "time"}), default, None)
    if kind in _TYPES:
        return _Column(pa.field(info.encode_name, _TYPES[kind]), default, None)
    return _Column(pa.field(info.encode_name, pa.string()), default, {member.value: member for member in kind})


@cache
def _columns(kind: type[Struct]) -> list[_Column]:
    return [_column(info) for info in structs.fields(kind)]


@cache
def schema_of(kind: type[Struct]) -> pa.Schema:
    return pa.schema([column.field for column in _columns(kind)])


@cache
def _row_type(kind: type[Struct]) -> pa.StructType:
    return pa.struct(schema_of(kind))


def _values(table: pa.Table, column: _Column) -> Iterable[Any]:
    place = table.schema.get_field_index(column.field.name)
    if place < 0 or (values := table[place]).null_count == len(table):
        return repeat(column.default, len(table))
    plain = values.to_pylist()
    if column.members:
        return map(column.members.get, plain, repeat(column.default))
    if values.null_count and column.default is not None:
        return [column.default if value is None else value for value in plain]
    return plain  # type: ignore[no-any-return]


def to_records(kind: type[R], table: pa.Table) -> list[R]:
    """A null, or a column that the table lacks, gives the field's default."""
    return list(map(kind, *(_values(table, column) for column in _columns(kind))))


def to_table(kind: type[R], records: Sequence[R]) -> pa.Table:
    schema = schema_of(kind)
    if not records:
        return batches.empty(schema)
    width = len(schema)  # a record of a subclass has further fields
    rows = [structs.astuple(record)[:width] for record in records]
    return pa.Table.from_struct_array(pa.array(rows, _row_type(kind)))
