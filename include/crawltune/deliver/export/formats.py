"""Writes a stream of tables as JSON Lines, CSV or Parquet."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Iterator
from typing import IO, Any

import pyarrow as pa

from crawltune.deliver.export.own_fields import typed
from crawltune.deliver.export.pages import as_records
from crawltune.storage import parquet

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


# JSON may hold these as they are, but they steer a terminal, or end a line for many readers.
_STEERING = re.compile("[\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def json_line(record: Any, indent: int | None = None) -> bytes:
    line = json.dumps(record, ensure_ascii=False, indent=indent)
    if not line.isascii() or "\x7f" in line:
        line = _STEERING.sub(lambda found: f"\\u{ord(found[0]):04x}", line)
    return line.encode(errors="backslashreplace") + b"\n"


def _cell(value: Any) -> Any:
    if isinstance(value, dict | list | bool):
        return json_line(value).decode().rstrip()
    if isinstance(value, str):
        value = _CONTROLS.sub(" ", value)
    # A spreadsheet would run it. The apostrophe keeps it text.
    is_formula = isinstance(value, str) and (value.lstrip().startswith(_FORMULA_STARTS) or value[:1] in ("\t", "\r"))
    return f"'{value}" if is_formula else value


def write_tables(tables: Iterator[pa.Table], schema: pa.Schema, form: str, output: IO[bytes]) -> None:
    if form == "parquet":
        with parquet.writing_to(output, schema) as add:
            for table in tables:
                add(typed(table, schema))
    elif form == "csv":
        text = io.TextIOWrapper(output, "utf-8", errors="replace", newline="")
        # Quoted, so that a spreadsheet which splits at semicolons finds no formula in the middle of a cell.
        writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
        csv.writer(text).writerow(schema.names)
        writer.writerows(map(_cell, record.values()) for record in as_records(tables))
        text.detach()
    else:
        output.writelines(map(json_line, as_records(tables)))
    output.flush()
