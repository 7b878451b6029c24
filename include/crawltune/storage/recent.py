"""The small tables that this process has just written to a disk. A small round reads each of them several times."""

from __future__ import annotations

import os

import pyarrow as pa

from crawltune.storage.fs import Files
from crawltune.support.lru import LruCache

MOST_BYTES = 256 << 10  # of one table
_COLUMN_BYTES = 1024  # what Arrow needs beside the values
_tables = LruCache[tuple[str, int, int, int], pa.Table](4 << 20)


def _identity(files: Files, path: str) -> tuple[str, int, int, int] | None:
    """It changes if anything else writes the file."""
    try:
        local = files.local_path(path)
        return (local, (found := os.stat(local)).st_ino, found.st_size, found.st_ctime_ns) if local else None
    except OSError:
        return None


def remember(files: Files, path: str, table: pa.Table) -> None:
    if identity := _identity(files, path):
        _tables.put(identity, table, table.get_total_buffer_size() + _COLUMN_BYTES * table.num_columns)


def recall(files: Files, path: str) -> pa.Table | None:
    return _tables.get(identity) if (identity := _identity(files, path)) else None
