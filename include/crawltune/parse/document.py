"""What a parser finds in a body."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple


class Listed(NamedTuple):
    href: str
    title: str = ""
    modified: float | None = None


class Sitemap(NamedTuple):
    entries: list[Listed]
    is_index: bool = False  # its entries are sitemaps


@dataclass
class Document:
    title: str | None = None
    text: str | None = None
    encoding: str | None = None
    language: str | None = None
    base: str | None = None
    links: list[tuple[str, str]] = field(default_factory=list)  # href and anchor text, as the page spells them
    nofollow: list[tuple[str, str]] = field(default_factory=list)  # links with that relation, if it is obeyed
    robots: list[tuple[str, str]] = field(default_factory=list)  # name and content of meta elements, lower case
    canonical: str | None = None
    translations: list[str] = field(default_factory=list)
    feeds: list[str] = field(default_factory=list)
    sitemap: Sitemap | None = None  # if the document is a sitemap or a feed
    is_truncated: bool = False  # only its start was read
    markup: bytes = field(default=b"", compare=False, repr=False)  # an HTML page in UTF-8, for a closer look


@dataclass(frozen=True)
class Wanted:
    """How to make a page's main content. The default gives its lines, by the page alone."""

    markdown: bool = False
    structured: bool = False
    for_comparing: bool = False
    url: str = ""  # from which Markdown's links start
    recurring: frozenset[str] = frozenset()  # the lines of its site's template


@dataclass
class MainContent:
    """Without `lines`, the whole text has to stand in."""

    lines: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)  # for comparing: lines that were weighed and left out,
    code: set[str] = field(default_factory=set)  # and those that are blocks of code
    markdown: str | None = None
    structured: str | None = None  # JSON
