"""A host's first template. Readers learn it from the stored pages, until the next writer stores it.

So a crawl that never asks for content does not pay for it, and yet no later run changes what has been delivered.
"""

from __future__ import annotations

import threading
from bisect import bisect_left
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crawltune.deliver.responses import Responses
from crawltune.model.page import LIVE
from crawltune.parse.extract.main.extraction import template_lines
from crawltune.parse.extract.main.recurring import LEAST_SAMPLED, SAMPLED, key_of, recurring_lines
from crawltune.parse.reading import HTML_TYPES
from crawltune.policy.due import IS_PAGE
from crawltune.storage.catalog.snapshot import Tables
from crawltune.storage.schemas import WEBPAGE, part_of
from crawltune.support import batches

KEPT_TEMPLATES = 4096
_SAMPLE = part_of(WEBPAGE, ("host", "noindex", "url_hash", "url", "warc_file", "warc_offset"))
_JUDGED_BY = ("status", "content_type", "duplicate_of", "canonical", "sitemap", "asset")
IS_HTML_PAGE = pc.field("status").isin(LIVE) & pc.field("content_type").isin(HTML_TYPES) & IS_PAGE


def _firsts(pages: pa.Table) -> pa.Table:
    """SAMPLED pages of each host. They go by hash, so that the same are drawn each time."""
    pages = batches.sort(pages, ("host", "noindex", "url_hash"))
    if len(pages) <= SAMPLED:
        return pages
    is_early = pc.not_equal(pages["host"][SAMPLED:], pages["host"][:-SAMPLED]).to_numpy(zero_copy_only=False)
    return pages.filter(np.concatenate([np.ones(SAMPLED, bool), is_early]))


class Templates:
    def __init__(self, tables: Tables, responses: Responses) -> None:
        self._tables = tables
        self._responses = responses
        self._samples = lru_cache(None)(self._read_samples)
        self.learned = lru_cache(KEPT_TEMPLATES)(self._learned)
        self._sampling = threading.Lock()

    def _read_samples(self, bucket: int) -> tuple[pa.Table, dict[str, int]]:
        """The pages that are drawn, and their number for each host that has enough."""
        is_own = IS_HTML_PAGE & pc.field("duplicate_of").is_null() & pc.field("canonical").is_null()
        tables = (rows.filter(is_own) for rows in self._tables.pages.tried((*_SAMPLE.names, *_JUDGED_BY), [bucket]))
        known = (batches.with_columns(rows, noindex=pc.fill_null(rows["noindex"], False)) for rows in tables)
        drawn = _firsts(batches.gather((_firsts(rows.select(_SAMPLE.names)) for rows in known), _SAMPLE))
        return drawn, {host: count for host, count in batches.counts(drawn["host"]).items() if count >= LEAST_SAMPLED}

    def unlearned(self, bucket: int) -> list[str]:
        """Its hosts that have enough pages, and no stored template."""
        return [host for host in self._samples(bucket)[1] if not self._tables.templates.of(host)]

    def _learned(self, host: str) -> frozenset[int]:
        with self._sampling:
            drawn, counts = self._samples(*self._tables.pages.buckets_for([host]))
        own = drawn.slice(bisect_left(drawn["host"], host, key=str), counts.get(host, 0))
        responses = (self._responses.at(*row) for row in batches.rows(own.select(["url", "warc_file", "warc_offset"])))
        sample = [self._responses.of_html(template_lines, each) or [] for each in responses]
        return frozenset(map(key_of, recurring_lines(sample)))

    def of(self, host: str, round_number: int) -> frozenset[int]:
        """What holds for a copy from that round."""
        stored = self._tables.templates
        return (
            stored.lines(host, round_number) if round_number <= stored.until or stored.of(host) else self.learned(host)
        )
