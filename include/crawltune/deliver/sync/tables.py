"""The tables of a sync, and the check that existing ones can serve as them."""

from __future__ import annotations

from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects import mysql, postgresql

from crawltune.errors import BadInputError

LONGEST_CRAWL = 150  # characters, so that MySQL can hold a key
_LONGEST_NAME = 50  # bytes. PostgreSQL cuts names at 63, and ours get endings
_TEXT = sa.Text().with_variant(mysql.LONGTEXT(), "mysql", "mariadb")
_JSON = sa.JSON().with_variant(postgresql.JSONB(), "postgresql")
_KEY = sa.String(32)
_MYSQL: dict[str, Any] = {
    f"{name}_{key}": value
    for name in ("mysql", "mariadb")
    for key, value in (("charset", "utf8mb4"), ("collate", "utf8mb4_bin"))
}


class SyncTables(NamedTuple):
    pages: sa.Table
    chunks: sa.Table
    crawls: sa.Table  # a row for each crawl in the other two


def _table(metadata: sa.MetaData, name: str, *columns: Any) -> sa.Table:
    crawl = sa.Column("crawl", sa.String(LONGEST_CRAWL), primary_key=True)
    return sa.Table(name, metadata, crawl, *columns, **_MYSQL)


def sync_tables(given: str) -> SyncTables:
    """A URL may be too long for a key, so `url_id` is a hash of it."""
    schema, _, name = given.rpartition(".")
    if not (name.strip() and given.isprintable() and len(name.encode()) <= _LONGEST_NAME):
        raise BadInputError(f"{given!r:.80} cannot name a table. Use 1 to {_LONGEST_NAME} printable characters.")
    metadata = sa.MetaData(schema=schema or None)
    pages = _table(
        metadata,
        name,
        sa.Column("url", _TEXT, nullable=False),
        sa.Column("title", _TEXT),
        sa.Column("markdown", _TEXT),
        sa.Column("fields", _JSON, nullable=False),
        sa.Column("metadata", _JSON, nullable=False),
        sa.Column("url_id", _KEY, primary_key=True),
        sa.Column("checksum", sa.BigInteger, nullable=False),
    )
    chunks = _table(
        metadata,
        f"{name}_chunks",
        sa.Column("id", _KEY, primary_key=True),
        sa.Column("url", _TEXT, nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("headings", _JSON, nullable=False),
        sa.Column("text", _TEXT, nullable=False),
        sa.Column("url_id", _KEY, nullable=False),
        sa.Column("checksum", sa.BigInteger, nullable=False),
        sa.Index(f"{name}_chunks_url", "crawl", "url_id"),
    )
    crawls = _table(
        metadata,
        f"{name}_crawls",
        sa.Column("id", _KEY, nullable=False),
        sa.Column("folder", _TEXT, nullable=False),
        sa.Column("seed", _TEXT, nullable=False),
        sa.Column("has_chunks", sa.Boolean, nullable=False),
        sa.Column("seal", sa.String(64)),
    )
    return SyncTables(pages, chunks, crawls)


def _kind(column_type: Any) -> type | None:
    if isinstance(column_type, sa.JSON):
        return str  # MariaDB keeps it as text
    return next(
        (
            kind
            for base, kind in ((sa.String, str), (sa.Integer, int), (sa.Boolean, int))
            if isinstance(column_type, base)
        ),
        None,
    )


def shape_fault(inspector: sa.Inspector, table: sa.Table) -> str | None:
    """Why an existing table of that name cannot serve."""
    found = {each["name"]: each for each in inspector.get_columns(table.name, table.schema)}
    if missing := [name for name in table.c.keys() if name not in found]:  # noqa: SIM118 - it yields columns
        return f"it lacks the columns {', '.join(missing)}"
    for column in table.c:
        if _kind(found[column.name]["type"]) != _kind(column.type):
            return f"its column {column.name} has the type {found[column.name]['type']}"
    for name, each in found.items():
        is_filled = each.get("default") is not None or any(
            each.get(key) for key in ("computed", "identity", "autoincrement")
        )
        if name not in table.c and not (each["nullable"] or is_filled):
            return f"its column {name} is NOT NULL and has no default"
    return None
