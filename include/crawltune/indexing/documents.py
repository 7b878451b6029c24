"""What an index is given for a page, and the interface of a writer."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from typing import Any, Protocol

import pyarrow as pa

from crawltune.store.schemas import PARSED, WEBPAGE

MAX_ANCHORS = 50  # the commonest distinct ones
Document = dict[str, Any]

# `metadata` and `fields` are JSON. A row without a `digest` deletes its URL.
# fmt: off
DOCUMENT = pa.schema([
    *(WEBPAGE.field(name) for name in ("url", "host", "content_type", "fetch_time", "metadata")),
    *(PARSED.field(name) for name in ("title", "text", "language", "anchors", "fields")),
    ("digest", pa.string()), ("boost", pa.float64()),
])
# fmt: on


def document_id(url: str) -> str:
    """The URL, unless it is longer than OpenSearch allows an id to be."""
    return url if len(url) <= 512 else f"sha256:{hashlib.sha256(url.encode()).hexdigest()}"


class IndexWriter(Protocol):
    """Failures are CrawlErrors. Sending a document again does no harm."""

    target: str  # names the index in words, and tells it from others

    def open(self) -> bool:
        """Makes the index if it is missing. Returns whether it is empty."""

    def write(self, documents: Iterable[Document]) -> None:
        """Applies them all, durably and visibly."""
