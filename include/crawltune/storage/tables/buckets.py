"""A table that is spread over buckets by host, with sorted files for each."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import ClassVar, Generic

import pyarrow as pa
from msgspec import Struct

from crawltune.model.files import BucketFile, F
from crawltune.storage import parquet
from crawltune.storage.fs import Files
from crawltune.storage.schemas import bucket_of
from crawltune.support import batches

KEPT_GROUPS = 8


class Bucket(Struct):
    """One bucket, as a job's split."""

    bucket: int
    rows: int
    bytes: int


class BucketTable(Generic[F]):
    name: ClassVar[str]
    schema: ClassVar[pa.Schema]

    def __init__(self, files: Files, listed: Sequence[F], bucket_count: int) -> None:
        self.bucket_count = bucket_count
        self._files = files
        self._by_bucket: dict[int, list[F]] = {}
        for file in listed:
            self._by_bucket.setdefault(file.bucket, []).append(file)
        self._ranges = lru_cache(None)(lambda path: parquet.ranges(files, path, "url"))
        self._group = lru_cache(KEPT_GROUPS)(lambda path, schema, number: parquet.group(files, path, schema, number))

    @property
    def buckets(self) -> list[Bucket]:
        """Those that have rows."""
        sizes = {bucket: sum(file.bytes for file in listed) for bucket, listed in self._by_bucket.items()}
        return [Bucket(bucket, self.rows_in(bucket), size) for bucket, size in sizes.items()]

    @property
    def rows(self) -> int:
        return sum(map(self.rows_in, self._by_bucket))

    def rows_in(self, bucket: int) -> int:
        return sum(file.current_rows for file in self.files_of(bucket))

    def files_of(self, bucket: int) -> list[F]:
        return self._by_bucket.get(bucket, [])

    def buckets_for(self, hosts: Iterable[str]) -> set[int]:
        return {bucket_of(host, self.bucket_count) for host in hosts}

    def scan(
        self, columns: Sequence[str] | None = None, buckets: Iterable[int] | None = None, rows: int = batches.CHUNK_ROWS
    ) -> Iterator[pa.Table]:
        """Bucket after bucket, each in the order of the table's first column."""
        for bucket in sorted(self._by_bucket.keys() & (self._by_bucket if buckets is None else buckets)):
            yield from self._scan(bucket, columns, rows)

    def _scan(self, bucket: int, columns: Sequence[str] | None, rows: int) -> Iterator[pa.Table]:
        (file,) = self.files_of(bucket)
        return parquet.read(self._files, file.path, self.schema, columns, rows)

    def _look_in(self, file: F, url: str, schema: pa.Schema) -> pa.Table:
        """A file's rows for one URL. Only the row groups that can hold them are read."""
        found = [batches.empty(schema)]
        for number, bounds in enumerate(self._ranges(file.path)):
            if bounds is None or bounds[0] <= url <= bounds[1]:
                rows = self._group(file.path, schema, number)
                start, end = (search(rows["url"], url, key=str) for search in (bisect_left, bisect_right))
                found.append(rows.slice(start, end - start))
        return pa.concat_tables(found)

    def write(self, bucket: int, rows: Iterable[pa.Table], attempt: str) -> BucketFile:
        """The bucket's next file. It counts once a commit names it."""
        path = f"{self.name}/{bucket:05d}-{attempt}.parquet"
        file = parquet.write(self._files, path, self.schema, batches.rechunk(rows))
        return BucketFile(file.path, file.rows, file.bytes, bucket)
