"""The `template` table: for each host, the lines that most of its pages share."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.model.files import BucketFile
from crawltune.model.page import Template
from crawltune.storage.fs import Files
from crawltune.storage.records import to_records, to_table
from crawltune.storage.schemas import TEMPLATE, bucket_of
from crawltune.storage.tables.buckets import BucketTable
from crawltune.support import batches

KEPT_BUCKETS, KEPT_HOSTS = 64, 1024


class TemplateTable(BucketTable[BucketFile]):
    name = "template"
    schema = TEMPLATE

    def __init__(self, files: Files, listed: Sequence[BucketFile], bucket_count: int, until: int) -> None:
        super().__init__(files, listed, bucket_count)
        self.until = until
        self._whole = lru_cache(KEPT_BUCKETS)(lambda bucket: batches.gather(self.scan(None, [bucket]), TEMPLATE))
        self.of = lru_cache(KEPT_HOSTS)(self._of)
        self.lines = lru_cache(KEPT_HOSTS)(self._lines)

    def _of(self, host: str) -> list[Template]:
        rows = self._whole(bucket_of(host, self.bucket_count))
        start, end = (search(rows["host"], host, key=str) for search in (bisect_left, bisect_right))
        return to_records(Template, rows.slice(start, end - start))

    def _lines(self, host: str, round_number: int) -> frozenset[int]:
        """Those that hold for a copy from that round."""
        lines = frozenset[int]()
        for each in (each for each in self.of(host) if each.round <= round_number):
            lines = lines.difference(each.retired or ()).union(each.lines)
        return lines

    def notices(self, first_run: int, last_run: int) -> dict[str, str]:
        """By host, a line that these runs have found added to its pages."""
        is_theirs = (pc.field("run") >= first_run) & (pc.field("run") <= last_run) & pc.field("notice").is_valid()
        tables = (rows.filter(is_theirs) for rows in self.scan(("host", "notice", "run")))
        return {host: notice for rows in tables for host, notice, _ in batches.rows(rows)}

    def add(self, bucket: int, templates: Sequence[Template], attempt: str) -> BucketFile:
        rows = pa.concat_tables([self._whole(bucket), to_table(Template, templates)])
        return self.write(bucket, [batches.sort(rows, ("host", "round"))], attempt)
