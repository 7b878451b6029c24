"""The user's fields as columns of their own. In a stream of tables, each value is JSON."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from crawltune.config.table import FIELD_PREFIX
from crawltune.storage.archive.texts import TEXT_PLACE
from crawltune.storage.catalog.snapshot import Snapshot

_EXACT = 1 << 53  # a float holds every whole number up to this
# The first whose kinds of value cover those of a field is its type. Any other field is text.
_TYPES = (
    ({"bool"}, pa.bool_()),
    ({"int", "long"}, pa.int64()),
    ({"int", "float"}, pa.float64()),
    ({"[]", "[int]", "[long]"}, pa.list_(pa.int64())),
    ({"[]", "[int]", "[float]"}, pa.list_(pa.float64())),
)


def with_columns(rows: pa.Table, names: Sequence[str]) -> pa.Table:
    fields = [json.loads(each or "{}") for each in rows["fields"].to_pylist()]
    for name in names:
        values = (each.get(name.removeprefix(FIELD_PREFIX)) for each in fields)
        rows = rows.append_column(name, pa.array((None if v is None else json.dumps(v) for v in values), pa.string()))
    return rows


def _kinds(value: Any) -> set[str]:
    if isinstance(value, list):
        return {f"[{kind}]" for each in value for kind in _kinds(each)} or {"[]"}
    if type(value) is int and abs(value) > _EXACT:
        return {"long" if abs(value) < 1 << 63 else "huge"}
    return set() if value is None else {type(value).__name__}


def typed_schema(snapshot: Snapshot, schema: pa.Schema) -> pa.Schema:
    """A type is chosen by all of the crawl's pages, so that a part of them gets the same."""
    kinds = {name: set[str]() for name in schema.names if name.startswith(FIELD_PREFIX)}
    for rows in snapshot.texts.join(snapshot.pages.tried(("url", *TEXT_PLACE)), ["fields"]) if kinds else ():
        for fields in map(json.loads, rows["fields"].drop_null().to_pylist()):
            for name, found in kinds.items():
                found |= _kinds(fields.get(name.removeprefix(FIELD_PREFIX)))
    types = {
        name: next((kind for covered, kind in _TYPES if found <= covered), pa.string())
        for name, found in kinds.items()
        if found - {"[]"}
    }
    return pa.schema([each.with_type(types.get(each.name, each.type)) for each in schema])


def typed(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    """In a column of text, a value that is text stands as it is, and any other as JSON."""
    for column in (each for each in schema if each.name.startswith(FIELD_PREFIX)):
        is_text = column.type == pa.string()
        values = [v if not v or (is_text and v[0] != '"') else json.loads(v) for v in rows[column.name].to_pylist()]
        values = [each and each.encode(errors="replace") for each in values] if is_text else values
        rows = rows.set_column(rows.schema.get_field_index(column.name), column, pa.array(values, column.type))
    return rows
