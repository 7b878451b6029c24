"""The main content of stored pages. It is made from their responses when it is asked for."""

from __future__ import annotations

import threading
from bisect import bisect_left
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crawltune.config import Settings
from crawltune.model.page import LIVE, Page
from crawltune.parse.document import MainContent, Wanted
from crawltune.parse.extract.main.template import LEAST_SAMPLED, SAMPLED, recurring_lines
from crawltune.parse.parsers import Parsers
from crawltune.parse.reading import HTML_TYPES, PDF
from crawltune.storage.catalog.snapshot import Tables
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
        self._parsers: dict[int, Parsers] = {}
        self._samples = lru_cache(None)(self._read_samples)
        self._template = lru_cache(KEPT_TEMPLATES)(self._find_template)
        self._sampling = threading.Lock()

    def _extract(self, path: str | None, offset: int | None, wanted: Wanted) -> MainContent:
        if not (response := self._tables.texts.response(path, offset, self._limit)):
            return MainContent()
        if (thread := threading.get_ident()) not in self._parsers:
            self._parsers[thread] = Parsers(self._settings, sandbox_all=self._is_sandboxed)
        return self._parsers[thread].main(response.body, dict(response.headers).get("content-type", ""), wanted)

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
        return recurring_lines([self._extract(path, offset, _LINES).lines for path, offset in places])

    def of(self, page: Page, wanted: Wanted = _LINES) -> MainContent:
        """It is empty where the whole text is the best there is."""
        if not page.warc_file or page.content_type == PDF or page.sitemap or page.asset:
            return MainContent()
        recurring = self._template(page.host) if page.content_type in HTML_TYPES else frozenset()
        return self._extract(page.warc_file, page.warc_offset, replace(wanted, url=page.url, recurring=recurring))

    def text_of(self, page: Page) -> str:
        if lines := self.of(page).lines:
            return "\n".join(lines)
        copy = self._tables.texts.copy_of(page, ["url", "text"])
        return (copy and copy.text) or ""

    def close(self) -> None:
        for parsers in self._parsers.values():
            parsers.close()
