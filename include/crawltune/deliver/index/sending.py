"""Hands the pages that the Index job has prepared to a destination."""

from __future__ import annotations

import json
from collections.abc import Iterable
from datetime import UTC, datetime

from msgspec import Struct

from crawltune.model.document import Content, StoredPage
from crawltune.model.values import Time
from crawltune.plugins import Destination

_BATCH_CHARACTERS = 32 << 20


class Prepared(Struct, gc=False):
    """A StoredPage as a row. One without a `digest` deletes its URL."""

    url: str
    host: str | None = None
    content_type: str | None = None
    fetch_time: Time | None = None
    metadata: str | None = None  # JSON
    anchors: str = "[]"  # JSON
    digest: str | None = None
    boost: float | None = None
    content: str | None = None  # JSON


def content_json(content: Content) -> str:
    return json.dumps(
        [
            content.lines,
            content.title,
            content.text,
            content.language,
            content.fields,
            content.markdown,
            content.structured,
            content.chunk_cuts,
        ]
    )


def _page(row: Prepared) -> StoredPage:
    return StoredPage(
        url=row.url,
        content=Content(*json.loads(row.content or "[]")),
        host=row.host or "",
        content_type=row.content_type,
        fetch_time=datetime.fromtimestamp(row.fetch_time or 0, UTC),
        metadata=json.loads(row.metadata or "{}"),
        anchors=json.loads(row.anchors),
        digest=row.digest or "",
        boost=row.boost or 0.0,
    )


def _send(destination: Destination, batch: list[Prepared]) -> dict[str, str]:
    if urls := [row.url for row in batch if not row.digest]:
        destination.delete(urls)
    pages = [_page(row) for row in batch if row.digest]
    return dict(destination.write(pages) or {}) if pages else {}


def send(destination: Destination, rows: Iterable[Prepared], batch_size: int) -> dict[str, str]:
    """Returns the reasons for the pages that it refused, by URL."""
    refused: dict[str, str] = {}
    batch: list[Prepared] = []
    size = 0
    for row in rows:
        batch.append(row)
        size += len(row.content or "")
        if len(batch) == batch_size or size > _BATCH_CHARACTERS:
            refused |= _send(destination, batch)
            batch = []
            size = 0
    return refused | _send(destination, batch)
