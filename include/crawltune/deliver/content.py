"""The content of stored pages. Its main parts are made from their responses when they are asked for."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
from msgspec import convert

from crawltune.config import Settings
from crawltune.config.selectors import selectors_for
from crawltune.deliver.responses import Responses
from crawltune.deliver.templates import Templates
from crawltune.model.document import Content, Wanted
from crawltune.model.page import Page
from crawltune.model.parsed import CONTENT_COLUMNS, OwnContent, ParsedPage
from crawltune.parse.comparison import kept_in
from crawltune.parse.pipeline import with_markdown
from crawltune.parse.reading import HTML_TYPES, PDF
from crawltune.policy.documents import is_document
from crawltune.policy.similarity import agree
from crawltune.storage.catalog.manifest import round_of
from crawltune.storage.catalog.snapshot import Tables
from crawltune.storage.records import to_records

COLUMNS = ("url", "host", "content_type", "sitemap", "asset", "warc_file", "warc_offset")  # what it needs of a page
_LINES = Wanted()


class Contents:
    """With `sandboxed`, threads may share it, and each gets a process of its own."""

    def __init__(self, tables: Tables, settings: Settings, *, sandboxed: bool) -> None:
        self._tables = tables
        self._settings = settings
        self._responses = Responses(tables.texts, settings, sandboxed=sandboxed)
        self._templates = Templates(tables, self._responses)

    def _extracted(self, content: Content, page: Page, copy: ParsedPage, wanted: Wanted) -> Content:
        if not page.warc_file or page.content_type == PDF or page.sitemap or page.asset:
            return content
        if page.content_type in HTML_TYPES:
            template = self._templates.of(page.host, copy.template_round or round_of(page.warc_file))
            wanted = replace(wanted, template=template)
        response = self._responses.at(page.url, page.warc_file, page.warc_offset, is_whole=not copy.truncated)
        return self._responses.pipeline.completed(content, response, wanted) if response else content

    def of(self, page: Page, copy: ParsedPage | None = None, wanted: Wanted = _LINES) -> Content:
        """`copy` holds CONTENT_COLUMNS. Without it, that is looked up."""
        copy = copy or self._tables.texts.copy_of(page, ["url", *CONTENT_COLUMNS]) or ParsedPage(page.url)
        content = Content([], copy.title, copy.text, copy.language, json.loads(copy.fields or "{}"))
        selectors = selectors_for(self._settings.given, page.host)
        kept = kept_in(copy, selectors)
        if copy.own_content:
            own = convert(json.loads(copy.own_content), OwnContent)
            content.lines, content.markdown, content.structured = own.lines, own.markdown, own.structured
        elif not kept or wanted.structured or wanted.choice:
            content = self._extracted(content, page, copy, replace(wanted, url=page.url, selectors=selectors))
        if kept:
            content.lines, content.markdown = kept.lines, kept.markdown
            content.text = content.text if kept.lines else kept.text
        content.chunk_cuts = copy.chunk_cuts
        return with_markdown(content) if wanted.markdown else replace(content, markdown=None)

    def canonical_of(self, page: Page) -> Page | None:
        """The page that it names as canonical, if that is a document in its own right."""
        named = self._tables.pages.get(page.canonical) if page.canonical else None
        return named if named and is_document(named) and not named.canonical else None

    def repeats_canonical(self, page: Page, content: Content | None = None) -> bool:
        """Then the two are delivered as one."""
        if not (named := self.canonical_of(page)):
            return False
        return agree((content or self.of(page)).main_text, self.of(named).main_text, self._settings.parsing.similarity)

    def close(self) -> None:
        self._responses.close()


def copies_in(rows: pa.Table) -> Iterator[tuple[Page, ParsedPage]]:
    """Of pages that have been joined with CONTENT_COLUMNS."""
    return zip(to_records(Page, rows), to_records(ParsedPage, rows.select(["url", *CONTENT_COLUMNS])), strict=True)
