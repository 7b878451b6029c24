"""The content of stored pages. Its main parts are made from their responses when they are asked for."""

from __future__ import annotations

import json
import threading
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import convert

from crawltune.config import Settings
from crawltune.model.document import Content, Wanted
from crawltune.model.page import LIVE, Page
from crawltune.model.parsed import CONTENT_COLUMNS, OwnContent, ParsedPage
from crawltune.parse.extract.main.template import LEAST_SAMPLED, SAMPLED, recurring_lines
from crawltune.parse.pipeline import Pipeline
from crawltune.parse.reading import HTML_TYPES, PDF, response_of
from crawltune.storage.catalog.snapshot import Tables
from crawltune.storage.records import to_records
from crawltune.storage.schemas import WEBPAGE, part_of
from crawltune.support import batches

COLUMNS = ("url", "host", "content_type", "sitemap", "asset", "warc_file", "warc_offset")  # what it needs of a page
KEPT_TEMPLATES = 4096
_SAMPLE = part_of(WEBPAGE, ("host", "url_hash", "warc_file", "warc_offset"))
_LINES = Wanted()


def _firsts(pages: pa.Table) -> pa.Table:
    """SAMPLED pages of each host. They go by hash, so that the same are drawn each time."""
    pages = batches.sort(pages, ("host", "url_hash"))
    if len(pages) <= SAMPLED:
        return pages
    is_early = pc.not_equal(pages["host"][SAMPLED:], pages["host"][:-SAMPLED]).to_numpy(zero_copy_only=False)
    return pages.filter(np.concatenate([np.ones(SAMPLED, bool), is_early]))


class Contents:
    """With `sandboxed`, threads may share it, and each gets a process of its own."""

    def __init__(self, tables: Tables, settings: Settings, *, sandboxed: bool) -> None:
        self._tables = tables
        self._limit = settings.requests.content_limit
        self._settings = Settings({"parser.timeout": settings.parsing.timeout})  # none of the user's code is loaded
        self._is_sandboxed = sandboxed
        self._pipelines: dict[int, Pipeline] = {}
        self._samples = lru_cache(None)(self._read_samples)
        self._template = lru_cache(KEPT_TEMPLATES)(self._find_template)
        self._sampling = threading.Lock()

    def _completed(self, content: Content, path: str | None, offset: int | None, wanted: Wanted) -> Content:
        if not (stored := self._tables.texts.response(path, offset, self._limit)):
            return content
        if (thread := threading.get_ident()) not in self._pipelines:
            self._pipelines[thread] = Pipeline(self._settings, sandbox_all=self._is_sandboxed)
        response = response_of(wanted.url, stored.body, dict(stored.headers))
        return self._pipelines[thread].completed(content, response, wanted)

    def _read_samples(self, bucket: int) -> tuple[pa.Table, dict[str, int]]:
        """The pages that are drawn, and their number for each host that has enough."""
        is_own = pc.field("status").isin(LIVE) & pc.field("content_type").isin(HTML_TYPES)
        is_own &= pc.field("duplicate_of").is_null() & pc.field("canonical").is_null()
        tables = self._tables.pages.tried(
            (*_SAMPLE.names, "status", "content_type", "duplicate_of", "canonical"), [bucket]
        )
        drawn = _firsts(
            batches.gather((_firsts(rows.filter(is_own).select(_SAMPLE.names)) for rows in tables), _SAMPLE)
        )
        return drawn, {host: count for host, count in batches.counts(drawn["host"]).items() if count >= LEAST_SAMPLED}

    def _find_template(self, host: str) -> frozenset[str]:
        with self._sampling:
            drawn, counts = self._samples(*self._tables.pages.buckets_for([host]))
        if host not in counts:
            return frozenset()
        own = drawn.slice(bisect_left(drawn["host"], host, key=str), counts[host])
        places = batches.rows(own.select(["warc_file", "warc_offset"]))
        return recurring_lines([self._completed(Content(), path, offset, _LINES).lines for path, offset in places])

    def of(self, page: Page, copy: ParsedPage | None = None, wanted: Wanted = _LINES) -> Content:
        """`copy` holds CONTENT_COLUMNS. Without it, that is looked up."""
        copy = copy or self._tables.texts.copy_of(page, ["url", *CONTENT_COLUMNS]) or ParsedPage(page.url)
        content = Content([], copy.title, copy.text, copy.language, json.loads(copy.fields or "{}"))
        if copy.own_content:
            own = convert(json.loads(copy.own_content), OwnContent)
            content.lines, content.markdown, content.structured = own.lines, own.markdown, own.structured
        elif page.warc_file and not (page.content_type == PDF or page.sitemap or page.asset):
            recurring = self._template(page.host) if page.content_type in HTML_TYPES else frozenset()
            wanted = replace(wanted, url=page.url, recurring=recurring)
            content = self._completed(content, page.warc_file, page.warc_offset, wanted)
        content.markdown = (content.markdown or content.plain_markdown()) if wanted.markdown else None
        return content

    def close(self) -> None:
        for pipeline in self._pipelines.values():
            pipeline.close()


def copies_in(rows: pa.Table) -> Iterator[tuple[Page, ParsedPage]]:
    """Of pages that have been joined with CONTENT_COLUMNS."""
    return zip(to_records(Page, rows), to_records(ParsedPage, rows.select(["url", *CONTENT_COLUMNS])), strict=True)
