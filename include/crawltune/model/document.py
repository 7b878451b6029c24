"""The way of a page: a parser makes a Document of a Response, and extraction makes Content of that."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from crawltune.model.values import Json


@dataclass(frozen=True)
class Response:
    url: str
    body: bytes  # without its content coding, such as gzip
    media_type: str = ""  # as declared, or as its first bytes show
    headers: dict[str, str] = field(default_factory=dict)  # names are in lower case
    text: str = ""  # the body, decoded. Only plug-ins are given it

    @property
    def content_type(self) -> str:
        return self.headers.get("content-type", "")


class Listed(NamedTuple):
    href: str
    title: str = ""
    modified: float | None = None


class Sitemap(NamedTuple):
    entries: list[Listed]
    is_index: bool = False  # its entries are sitemaps


@dataclass
class Document:
    """What a parser finds in a body."""

    title: str | None = None
    text: str | None = None
    encoding: str | None = None
    language: str | None = None
    base: str | None = None
    links: list[tuple[str, str]] = field(default_factory=list)  # href and anchor text, as the page spells them
    fields: Json = field(default_factory=dict)
    markdown: str | None = None  # that of a built-in format is made only on demand
    error: str | None = None  # why a part of it could not be read
    nofollow: list[tuple[str, str]] = field(default_factory=list)  # links with that relation, if it is obeyed
    robots: list[tuple[str, str]] = field(default_factory=list)  # name and content of meta elements, lower case
    canonical: str | None = None
    translations: list[str] = field(default_factory=list)
    feeds: list[str] = field(default_factory=list)
    sitemap: Sitemap | None = None  # if the document is a sitemap or a feed
    is_truncated: bool = False  # only its start was read
    markup: bytes = field(default=b"", compare=False, repr=False)  # an HTML page in UTF-8, for a closer look


class Selectors(NamedTuple):
    """`content.keep` and `content.drop`, as they hold for one host."""

    keep: str = ""
    drop: str = ""


@dataclass(frozen=True)
class Wanted:
    """Which parts of a page's content to make, and how. The default gives its main text, by the page alone."""

    markdown: bool = False
    structured: bool = False
    choice: bool = False
    url: str = ""  # from which Markdown's links start
    template: frozenset[int] = frozenset()  # the lines of its site's
    selectors: Selectors = field(default_factory=Selectors)
    chosen: list[int] | None = None  # the numbers of its lines, if those are settled


@dataclass(slots=True)
class Choice:
    """How a page's main content was chosen."""

    lines: list[str]  # all that were weighed, each after its place in the page
    chosen: list[int]
    recurring: list[str]  # those that only its site's template has kept out
    kept: int = 0  # elements that `content.keep` matched,
    dropped: int = 0  # and `content.drop`


@dataclass(slots=True)
class Content:
    """What a page says. Comparing, export and every destination read this."""

    lines: list[str] = field(default_factory=list)  # of the main text. Without any, the whole text stands in
    title: str | None = None
    text: str | None = None
    language: str | None = None
    fields: Json = field(default_factory=dict)
    markdown: str | None = None
    structured: Json = field(default_factory=dict)
    chunk_cuts: list[int] | None = field(default=None, repr=False, compare=False)
    choice: Choice | None = field(default=None, repr=False, compare=False)

    @property
    def main_text(self) -> str:
        return "\n".join(self.lines) or self.text or ""

    @main_text.setter
    def main_text(self, text: str) -> None:
        self.lines = text.split("\n")
        self.text = self.text if text else None


@dataclass(slots=True)
class StoredPage:
    """What a destination is given."""

    url: str
    content: Content
    host: str
    content_type: str | None
    fetch_time: datetime
    metadata: Json  # of its seed
    anchors: list[str]  # the commonest texts of the links to it
    digest: str  # of its body
    boost: float
