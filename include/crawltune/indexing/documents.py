"""What an index is given for a page, and the interface of a writer."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from typing import Protocol

from msgspec import Struct

from crawltune.model.values import Time

MAX_ANCHORS = 50  # the commonest distinct ones


class IndexDocument(Struct, gc=False):
    """One without a `digest` deletes its URL."""

    url: str
    host: str | None = None
    content_type: str | None = None
    fetch_time: Time = 0.0
    metadata: str | None = None  # JSON
    title: str | None = None
    text: str | None = None
    language: str | None = None
    anchors: list[str] | None = None
    fields: str | None = None  # JSON
    digest: str | None = None
    boost: float = 0.0


def document_id(url: str) -> str:
    """The URL, unless it is longer than OpenSearch allows an id to be."""
    return url if len(url) <= 512 else f"sha256:{hashlib.sha256(url.encode()).hexdigest()}"


class IndexWriter(Protocol):
    """Failures are CrawlErrors. Sending a document again does no harm."""

    target: str  # names the index in words, and tells it from others

    def open(self) -> bool:
        """Makes the index if it is missing. Returns whether it is empty."""

    def write(self, documents: Iterable[IndexDocument]) -> None:
        """Applies them all, durably and visibly."""
