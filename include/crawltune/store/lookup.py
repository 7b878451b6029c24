"""Finds single URLs in a table, reading only the row groups that can hold them."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import lru_cache

import pyarrow as pa

from crawltune.files import Files
from crawltune.store import parquet
from crawltune.store.schemas import bucket_of
from crawltune.urls.normalize import host_of

KEPT_GROUPS = 8


class Lookup:
    """`paths` maps each bucket to its file, which is sorted by `url`."""

    def __init__(
        self, files: Files, paths: dict[str, str], buckets: int, schema: pa.Schema, columns: Sequence[str] | None = None
    ) -> None:
        self._files, self._paths, self._buckets = files, paths, buckets
        self._schema = pa.schema([schema.field(name) for name in columns or schema.names])
        self._ranges = lru_cache(None)(lambda path: parquet.ranges(files, path, "url"))
        self._group = lru_cache(KEPT_GROUPS)(lambda path, number: parquet.group(files, path, self._schema, number))

    def find(self, url: str) -> pa.Table:
        found = [self._schema.empty_table()]
        if path := self._paths.get(str(bucket_of(host_of(url), self._buckets))):
            for number, bounds in enumerate(self._ranges(path)):
                if bounds is None or bounds[0] <= url <= bounds[1]:
                    rows = self._group(path, number)
                    start, end = (search(rows["url"], url, key=str) for search in (bisect_left, bisect_right))
                    found.append(rows.slice(start, end - start))
        return pa.concat_tables(found)
