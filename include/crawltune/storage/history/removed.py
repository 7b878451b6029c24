"""The documents that `remove` has taken out of the table. Whoever keeps a copy of them must be told."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from crawltune.model.values import Time
from crawltune.storage import parquet
from crawltune.storage.fs import Files
from crawltune.storage.records import schema_of
from crawltune.support import batches

FOLDER = "tombstones"


class Tombstone(Struct):
    url: str
    host: str
    time: Time


_SCHEMA = schema_of(Tombstone)


def write_tombstones(files: Files, name: str, pages: pa.Table, now: float) -> None:
    if len(pages):
        rows = pages.select(["url", "host"]).append_column("time", pa.repeat(now, len(pages)))
        parquet.write(files, f"{FOLDER}/{name}.part", _SCHEMA, [rows])
        files.rename(f"{FOLDER}/{name}.part", f"{FOLDER}/{name}.parquet")


def removed_since(files: Files, since: float) -> pa.Table:
    """Their `url` and `host`, once each."""
    names = (name for name in files.names(FOLDER) if name.endswith(".parquet"))
    tables = (rows for name in names for rows in parquet.read(files, f"{FOLDER}/{name}", _SCHEMA))
    found = batches.gather((rows.filter(pc.field("time") >= since) for rows in tables), _SCHEMA)
    return found.group_by(["url", "host"], use_threads=False).aggregate([])
