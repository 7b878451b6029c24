"""Reads the `host` table's marks."""

from __future__ import annotations

from collections.abc import Iterable

from crawltune.files import Files
from crawltune.store import parquet
from crawltune.store.schemas import HOST


def marked_hosts(files: Files, paths: Iterable[str], mark: str) -> frozenset[str]:
    """The hosts whose column `mark` is true."""
    tables = (table for path in paths for table in parquet.read(files, path, HOST, ("host", mark)))
    return frozenset(host for table in tables for host in table["host"].filter(table[mark]).to_pylist())
