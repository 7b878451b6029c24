"""A page as rows, and the statements that make a table hold just those."""

from __future__ import annotations

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from crawltune.deliver.chunks.cuts import chunks_of
from crawltune.model.document import StoredPage
from crawltune.model.values import Json

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")  # PostgreSQL takes neither a NUL nor half a character
_AT_ONCE = 500  # keys in one statement


class PageRows(NamedTuple):
    url: str
    key: str  # its `url_id`
    page: Json | None  # None: it is to be deleted
    chunks: list[Json]

    @property
    def size(self) -> int:
        """About that of its largest statement, in bytes. SQL escapes what JSON does, and apostrophes."""
        text = json.dumps(self.page, ensure_ascii=False)
        return len(text.encode()) + text.count("'")


def url_id(url: str) -> str:
    return hashlib.sha256(url.encode(errors="replace")).hexdigest()[:32]


def _storable(value: Any) -> Any:
    if isinstance(value, dict):
        return {_storable(name): _storable(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(_storable, value))
    return _UNSTORABLE.sub("\ufffd", value) if isinstance(value, str) else value


def _row(crawl: str, key: str, values: Json) -> Json:
    stored: Json = _storable(values)
    digest = hashlib.sha256(json.dumps(stored, sort_keys=True).encode()).digest()
    return stored | {"crawl": crawl, "url_id": key, "checksum": int.from_bytes(digest[:7])}


def rows_of(crawl: str, page: StoredPage, chunk_size: int | None) -> PageRows:
    content, key = page.content, url_id(page.url)
    markdown = content.markdown or content.text
    values = {
        "url": page.url,
        "title": content.title,
        "markdown": markdown,
        "fields": content.fields,
        "metadata": page.metadata,
    }
    chunks = chunks_of(page.url, markdown or "", chunk_size, content.chunk_cuts) if chunk_size else []
    return PageRows(page.url, key, _row(crawl, key, values), [_row(crawl, key, chunk._asdict()) for chunk in chunks])


def _slices(keys: Sequence[str]) -> Iterator[Sequence[str]]:
    return (keys[start : start + _AT_ONCE] for start in range(0, len(keys), _AT_ONCE))


def totals(connection: sa.Connection, table: sa.Table, crawl: str) -> list[int]:
    """Sums that a restore, a deletion or most edits would move. PostgreSQL knows these lengths without reading."""
    length = sa.func.octet_length if connection.dialect.name == "postgresql" else sa.func.length
    texts = (table.c[name] for name in ("title", "markdown", "text") if name in table.c)
    sums = (sa.func.sum(each) for each in (table.c.checksum % (1 << 31), *map(length, texts)))
    return [
        int(each or 0)
        for each in connection.execute(sa.select(sa.func.count(), *sums).where(table.c.crawl == crawl)).one()
    ]


def _turn(old: Json, new: Json) -> tuple[bool, int]:
    """Chunks move in an order in which no two share a position, in case the user has made that unique."""
    moves_down = (place := new.get("position", 0)) > old.get("position", 0)
    return moves_down, -place if moves_down else place


def replace_rows(
    connection: sa.Connection, table: sa.Table, crawl: str, pages: Sequence[str], rows: Sequence[Json]
) -> Counter[str]:
    """Leaves these rows for the pages with those `url_id`s. A row that stays is updated, and so keeps other columns."""
    key = table.c["id" if "id" in table.c else "url_id"]
    is_ours = table.c.crawl == crawl
    selects = (table.select().where(is_ours, table.c.url_id.in_(some)) for some in _slices(pages))
    held = {row[key.name]: dict(row) for select in selects for row in connection.execute(select).mappings()}
    new = [row for row in rows if row[key.name] not in held]
    changed = sorted(
        (row for row in rows if held.get(row[key.name], row) != row), key=lambda row: _turn(held[row[key.name]], row)
    )
    gone = sorted(held.keys() - {row[key.name] for row in rows})
    for some in _slices(gone):
        connection.execute(table.delete().where(is_ours, key.in_(some)))
    if changed:
        values = [
            {n: v for n, v in row.items() if n not in ("crawl", key.name)} | {"own_key": row[key.name]}
            for row in changed
        ]
        connection.execute(table.update().where(is_ours, key == sa.bindparam("own_key")), values)
    if new:
        connection.execute(table.insert(), new)
    return Counter(added=len(new), updated=len(changed), deleted=len(gone))
