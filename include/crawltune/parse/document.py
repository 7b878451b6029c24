"""What a parser finds in a body."""

from __future__ import annotations

from dataclasses import dataclass, field

from crawltune.parse.listings import Listing


@dataclass
class Document:
    title: str | None = None
    text: str | None = None
    encoding: str | None = None
    language: str | None = None
    base: str | None = None
    links: list[tuple[str, str]] = field(default_factory=list)  # href and anchor text, as the page spells them
    robots: list[tuple[str, str]] = field(default_factory=list)  # name and content of meta elements, lower case
    canonical: str | None = None
    translations: list[str] = field(default_factory=list)
    feeds: list[str] = field(default_factory=list)
    listing: Listing | None = None  # if the document is a sitemap or a feed
    is_cut: bool = False  # only its start was read
