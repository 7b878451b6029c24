"""The `webpage` table. Nothing else reads or writes its files."""

from __future__ import annotations

import time
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import groupby, pairwise
from operator import attrgetter, itemgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crawltune.model.files import PageFile
from crawltune.model.page import Page
from crawltune.model.run import Run
from crawltune.policy import worth
from crawltune.policy.documents import with_revisions
from crawltune.storage.fs import Files
from crawltune.storage.records import to_records
from crawltune.storage.schemas import WEBPAGE, bucket_of, buckets_of, hosts_of, part_of
from crawltune.storage.tables.buckets import Bucket, BucketTable
from crawltune.storage.tables.layers import Destination, Sizes, live_pages
from crawltune.storage.tables.merging import Change, Mask, merged, places_in
from crawltune.storage.tables.parts import Part, Sieve, sought
from crawltune.support import batches
from crawltune.urls.normalize import host_of


class DuePart(Bucket):
    """The files of one part that may hold work, as a job's split."""

    paths: list[str]


class PageTable(BucketTable[PageFile]):
    name = "webpage"
    schema = WEBPAGE

    def __init__(self, files: Files, listed: Sequence[PageFile], bucket_count: int, part_rows: int) -> None:
        super().__init__(files, listed, bucket_count)
        self._sizes = Sizes(part_rows)
        self._parts = {
            bucket: [Part(files, list(own)) for _, own in groupby(every, attrgetter("start"))]
            for bucket, every in self._by_bucket.items()
        }

    def _part_at(self, bucket: int, url: str) -> Part:
        parts = self._parts[bucket]
        return parts[bisect_right(parts, url, key=attrgetter("start")) - 1]

    def _scan(self, bucket: int, columns: Sequence[str] | None, rows: int) -> Iterator[pa.Table]:
        return (table for part in self._parts[bucket] for table in part.scan(columns, rows))

    def read(self, file: PageFile, columns: Sequence[str]) -> Iterator[pa.Table]:
        """The file's rows that nothing has replaced."""
        return self._part_at(file.bucket, file.start).read(file, columns)

    def sift(self, file: PageFile, columns: Sequence[str], by: pa.Schema, sieve: Sieve) -> Iterator[pa.Table]:
        """Those of them that pass a sieve, which gets the columns `by`."""
        return self._part_at(file.bucket, file.start).sift(file, columns, by, sieve)

    def _listed(self) -> Iterator[PageFile]:
        return (file for listed in self._by_bucket.values() for file in listed)

    def tried(
        self,
        columns: Sequence[str],
        buckets: Iterable[int] | None = None,
        rows: int = batches.CHUNK_ROWS,
        *,
        in_order: bool = True,
    ) -> Iterator[pa.Table]:
        """As `scan`, but without most of the URLs that only wait for their first attempt."""
        for bucket in sorted(self._parts.keys() & (self._parts if buckets is None else buckets)):
            for part in self._parts[bucket]:
                if in_order:
                    yield from part.scan(columns, rows, lambda file: not file.only_waits)
                else:
                    yield from (
                        t for file in part.listed if not file.only_waits for t in part.read(file, columns, rows)
                    )

    def having(self, column: str, values: pa.Array, columns: Sequence[str], bucket: int) -> Iterator[pa.Table]:
        """The bucket's tried rows with one of these values in a column, in no order."""

        def has_one(rows: pa.Table) -> Mask:
            return np.asarray(pc.is_in(rows[column], values).to_numpy(zero_copy_only=False))

        listed = (file for file in self.files_of(bucket) if len(values) and not file.only_waits)
        return (rows for file in listed for rows in self.sift(file, columns, part_of(WEBPAGE, [column]), has_one))

    def changed(self, since: float, columns: Sequence[str]) -> Iterator[pa.Table]:
        """As `scan`, but without most of the rows that have not changed from that time on."""
        for _, parts in sorted(self._parts.items()):
            for part in parts:
                yield from part.scan(columns, only=lambda file: file.changed is None or file.changed >= since)

    def look_up(self, url: str, columns: Sequence[str] | None = None) -> pa.Table:
        """The row of one URL, if it is known."""
        schema = part_of(WEBPAGE, columns)
        bucket = bucket_of(host_of(url), self.bucket_count)
        newest_first = reversed(self._part_at(bucket, url).listed if bucket in self._parts else ())
        return next(filter(len, (self._look_in(file, url, schema) for file in newest_first)), batches.empty(schema))

    def get(self, url: str) -> Page | None:
        return next(iter(to_records(Page, self.look_up(url))), None)

    def among(self, listed: Iterable[PageFile], urls: pa.ChunkedArray) -> pa.ChunkedArray:
        """Those of some distinct URLs that these files of a base hold."""
        schema = part_of(WEBPAGE, ["url"])
        hosts = pc.fill_null(hosts_of(urls.combine_chunks()), "")
        asked = batches.sort(pa.table({"bucket": buckets_of(hosts, self.bucket_count), "url": urls}), ("bucket", "url"))
        by_bucket = {bucket: sought(rows["url"].combine_chunks()) for bucket, rows in batches.runs(asked, "bucket")}
        found = (
            self._part_at(file.bucket, file.start).find(file, by_bucket[file.bucket], ["url"])[0]
            for file in listed
            if file.bucket in by_bucket
        )
        return batches.gather(found, schema)["url"]

    def room(self, most: int) -> int | None:
        """How many more pages fit, if at most so many may be live. None if that is 0."""

        def pages_in(file: PageFile) -> int:
            is_counted = file.pages is not None
            return (
                file.pages or 0
                if is_counted
                else sum(map(live_pages, self.read(file, ("status", "sitemap", "asset", "rejected"))))
            )

        return max(0, most - sum(map(pages_in, self._listed()))) if most else None

    def marked(self, mark: str, columns: Sequence[str], buckets: Iterable[int] | None = None) -> Iterator[pa.Table]:
        """The tried rows whose column `mark` is not null, of which there are few."""

        def is_marked(rows: pa.Table) -> Mask:
            return np.asarray(pc.is_valid(rows[mark]).to_numpy(zero_copy_only=False))

        listed = self._listed() if buckets is None else (file for bucket in buckets for file in self.files_of(bucket))
        by = part_of(WEBPAGE, [mark])
        tables = (rows for file in listed if not file.only_waits for rows in self.sift(file, columns, by, is_marked))
        return filter(len, tables)

    def seeds(self) -> set[str]:
        def is_seed(rows: pa.Table) -> Mask:
            return np.asarray(rows["seed"].to_numpy(zero_copy_only=False))

        by = part_of(WEBPAGE, ["seed"])
        tables = (rows for file in self._listed() if file.seeds != 0 for rows in self.sift(file, ["url"], by, is_seed))
        return {url for rows in tables for url in rows["url"].to_pylist()}

    def parts_due(self, run: Run, horizon: float) -> list[DuePart]:
        """Those that may hold a URL for this run by that time, going by the manifest alone."""
        revisits_any = worth.goes_by_worth(run) or bool(run.budget and not run.rounds_done)

        def is_wanted(file: PageFile) -> bool:
            is_asked_for = run.refetch is not None or (revisits_any and not file.only_waits)
            return is_asked_for or file.is_due(run.number, horizon)

        due = filter(is_wanted, self._listed())
        parts = (list(own) for _, own in groupby(due, attrgetter("bucket", "start")))
        return [
            DuePart(own[0].bucket, sum(f.current_rows for f in own), sum(f.bytes for f in own), [f.path for f in own])
            for own in parts
        ]

    @property
    def part_count(self) -> int:
        return sum(map(len, self._parts.values()))

    @cached_property
    def divided(self) -> list[int]:
        """The buckets whose parts are updated apart."""
        return [bucket for bucket, parts in self._parts.items() if len(parts) > 1]

    @cached_property
    def _keys(self) -> list[int]:
        """The bucket of each key beyond the buckets' own numbers."""
        return [bucket for bucket in self.divided for _ in self._parts[bucket]]

    def keys_of(self, updates: pa.Table) -> pa.Array:
        """For each `url` with its `bucket`, a number that it shares with all that one task must apply."""
        keys = updates["bucket"].to_numpy().copy()
        numbered = updates.select(["bucket", "url"]).append_column("row", [np.arange(len(updates))])
        for bucket, own in batches.runs(batches.sort(numbered, ["bucket"]), "bucket"):
            if bucket in self.divided:
                starts = pa.array([part.start for part in self._parts[bucket][1:]])
                first = self.bucket_count + self._keys.index(bucket)
                keys[own["row"].to_numpy()] = first + places_in(starts, own["url"], "right")
        return pa.array(keys, pa.int32())

    def burdens(self) -> dict[int, float]:
        """For each of those keys. A part that is due for compaction weighs as much as thirty others."""
        each = {bucket: [part.burden(self._sizes) for part in parts] for bucket, parts in self._parts.items()}
        of_parts = (burden for bucket in self.divided for burden in each[bucket])
        return {bucket: sum(own) for bucket, own in each.items()} | dict(enumerate(of_parts, self.bucket_count))

    def bucket_of_key(self, key: int) -> int:
        return key if key < self.bucket_count else self._keys[key - self.bucket_count]

    def replace(
        self, bucket: int, pages: Iterable[pa.Table], attempt: str, run: int, expected: int = 0
    ) -> list[PageFile]:
        """The bucket's next files, with these rows. Unless told, it expects about as many as it has."""
        to = Destination(self._files, self._sizes, bucket, attempt, run)
        return to.parts(pages, expected or self.rows_in(bucket))

    def apply(
        self, bucket: int, updates: Iterator[pa.Table], change: Change, blank: Page, attempt: str, run: int
    ) -> list[PageFile]:
        """The next files of the parts that `updates` touch, which are sorted by `url`. A new URL starts as `blank`."""
        change = partial(_dated, change, time.time())
        if bucket not in self._parts:
            first, rest = batches.peek(updates)
            whole_urls = batches.align_all([(rest, first.schema)], "url")
            rows = (merged(batches.empty(WEBPAGE), new, change, blank) for (new,) in whole_urls)
            return self.replace(bucket, rows, attempt, run)
        parts = self._parts[bucket]
        written = []
        for number, pieces in groupby(_by_part(updates, parts), itemgetter(0)):
            part = parts[number]
            name = f"{attempt}-part{number}" if number else attempt
            to = Destination(self._files, self._sizes, bucket, name, run, part.start, part.end)
            written += part.updated(map(itemgetter(1), pieces), change, blank, to)
        return written

    def change(self, bucket: int, urls: Iterator[pa.Table], change: Change, attempt: str, run: int) -> list[PageFile]:
        """As `apply`, for known URLs."""
        return self.apply(bucket, urls, change, Page(""), attempt, run)

    def set_columns(self, bucket: int, values: Iterator[pa.Table], attempt: str, run: int) -> list[PageFile]:
        """`values` has one row for each of some known URLs, sorted, with the columns that they get."""

        def change(pages: pa.Table, updates: pa.Table, _: Mask) -> pa.Table:
            return batches.with_columns(pages, **{name: updates[name] for name in updates.schema.names})

        return self.change(bucket, values, change, attempt, run)


def _dated(change: Change, now: float, pages: pa.Table, updates: pa.Table, is_new: Mask) -> pa.Table:
    return with_revisions(pages, change(pages, updates, is_new), now)


def _by_part(updates: Iterable[pa.Table], parts: Sequence[Part]) -> Iterator[tuple[int, pa.Table]]:
    starts = pa.array([part.start for part in parts], pa.string())
    for rows in updates:
        for number, (start, end) in enumerate(pairwise([*places_in(rows["url"], starts), len(rows)])):
            if start < end:
                yield number, rows.slice(start, end - start)
