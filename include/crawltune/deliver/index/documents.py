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


class Written(Struct):
    """The server's reasons, by URL."""

    refused: dict[str, str] = {}
    set_aside: dict[str, str] = {}  # taken, with some of its values as plain text


class IndexWriter(Protocol):
    """Failures are CrawlErrors, but a refused document is none. Sending a document again does no harm.

    A `mark` stands for the crawl's record of what was sent. An index of which each machine has its own keeps it.
    """

    target: str  # names the index in words, and tells it from others

    def open(self, mark: str) -> bool:
        """Makes the index if it is missing. Returns whether it must be filled from nothing."""

    def write(self, documents: Iterable[IndexDocument], mark: str) -> Written:
        """Applies them all, durably and visibly."""
