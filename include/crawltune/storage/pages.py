"""The `webpage` table. Nothing else reads or writes its files."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import structs
from numpy.typing import NDArray

from crawltune import batches
from crawltune.model.files import PageFile
from crawltune.model.page import LIVE, Page
from crawltune.model.run import Run
from crawltune.policy import due
from crawltune.policy.due import IS_PAGE
from crawltune.storage.buckets import Bucket, BucketTable
from crawltune.storage.records import to_records
from crawltune.storage.schemas import WEBPAGE, hosts_of, part_of, text_hash
from crawltune.urls.normalize import host_of

SLICE_ROWS = 1000  # stretches of unchanged rows are not even copied, if they are this long on average

Mask = NDArray[np.bool_]
# Is given the rows that some updates name, those updates, and which of the rows are new. Returns the rows, changed.
Change = Callable[[pa.Table, pa.Table, Mask], pa.Table]


def _new_rows(urls: pa.Array, blank: Page) -> pa.Table:
    given = {name: value for name, value in structs.asdict(blank).items() if value is not None}
    same = {name: pa.repeat(pa.scalar(value, WEBPAGE.field(name).type), len(urls)) for name, value in given.items()}
    hashes = pa.array(map(text_hash, urls.to_pylist()), pa.int64())
    return batches.conform(pa.table({**same, "url": urls, "host": hosts_of(urls), "url_hash": hashes}), WEBPAGE)


def _spliced(old: pa.Table, rows: pa.Table, places: NDArray[np.int64], is_new: Mask) -> pa.Table:
    """`old` with each of the sorted `rows` at its place: before the row that is there if it is new, else instead."""
    order = np.arange(len(old))
    numbers = np.arange(len(old), len(old) + len(rows))
    order[places[~is_new]] = numbers[~is_new]
    order = np.insert(order, places[is_new], numbers[is_new])
    both = pa.concat_tables([old, rows])
    starts = [0, *(np.flatnonzero(np.diff(order) != 1) + 1).tolist()]
    if len(starts) * SLICE_ROWS > len(order):
        return both.take(order)
    return pa.concat_tables(both.slice(order[start], end - start) for start, end in pairwise([*starts, len(order)]))


def _merged(old: pa.Table, updates: pa.Table, change: Change, blank: Page) -> pa.Table:
    """`old` with the updates for its range of URLs, still sorted. Rows without an update are only copied."""
    if not len(updates):
        return old
    urls = updates["url"].unique()
    places, ends = (pc.search_sorted(old["url"], urls, side=s).to_numpy().astype(np.int64) for s in ("left", "right"))
    is_new = places == ends
    rows = old.take(places[~is_new])
    if is_new.any():
        rows = pa.concat_tables([rows, _new_rows(urls.filter(is_new), blank)])
        rows = rows.take(np.argsort(np.argsort(is_new, kind="stable")))
    return _spliced(old, change(rows, updates, is_new), places, is_new)


class PageTable(BucketTable[PageFile]):
    name = "webpage"
    schema = WEBPAGE

    def get(self, url: str) -> Page | None:
        return next(iter(to_records(Page, self.look_up(url))), None)

    def spelled_today(self, url: str) -> Page | None:
        """The page that was stored under an older spelling of this URL."""
        buckets = [each for each in self.buckets_for([host_of(url)]) if self._has_respelled(each)]
        found = (
            rows["url"].filter(pc.equal(rows["respelled"], url)) for rows in self.scan(("url", "respelled"), buckets)
        )
        return next((self.get(urls[0].as_py()) for urls in found if len(urls)), None)

    def _has_respelled(self, bucket: int) -> bool:
        return bucket in self._by_bucket and self._by_bucket[bucket].respelled > 0

    def room(self, most: int) -> int | None:
        """How many more pages fit, if at most so many may be live. None if that is 0."""
        is_page = pc.field("status").isin(LIVE) & IS_PAGE
        return (
            max(0, most - sum(len(rows.filter(is_page)) for rows in self.scan(("status", "sitemap", "asset"))))
            if most
            else None
        )

    def seeds(self) -> set[str]:
        return {url for rows in self.scan(("url", "seed")) for url in rows["url"].filter(rows["seed"]).to_pylist()}

    def buckets_due(self, run: Run, horizon: float) -> list[Bucket]:
        """Those that may hold a URL for this run by that time, going by the manifest alone."""

        def has_work(file: PageFile) -> bool:
            earliest = file.due_in_run if file.run == run.number else file.due
            return run.refetch is not None or (earliest is not None and earliest <= horizon)

        return [each for each in self.buckets if has_work(self._by_bucket[each.bucket])]

    def replace(self, bucket: int, pages: Iterable[pa.Table], attempt: str, run: int) -> PageFile:
        """The bucket's next file, with these rows."""
        statuses = Counter[str]()
        earliest = earliest_in_run = math.inf
        respelled = 0

        def noted(table: pa.Table) -> pa.Table:
            nonlocal earliest, earliest_in_run, respelled
            statuses.update(batches.counts(table["status"]))
            respelled += len(table) - table["respelled"].null_count
            times = table["next_fetch_time"].to_numpy()
            earliest = float(times.min(initial=earliest))
            earliest_in_run = float(times[due.is_open(table, run)].min(initial=earliest_in_run))
            return table

        file = self.write(bucket, map(noted, pages), attempt)
        times = [each if math.isfinite(each) else None for each in (earliest, earliest_in_run)]
        return PageFile(file.path, file.rows, file.bytes, bucket, dict(statuses), times[0], run, times[1], respelled)

    def _as_stored(self, bucket: int, updates: Iterator[pa.Table]) -> Iterator[pa.Table]:
        """A page that was stored under an older spelling keeps it, and gets what is meant for the new one."""
        if not self._has_respelled(bucket):
            return updates
        columns = ("url", "respelled")
        older = (rows.filter(pc.is_valid(rows["respelled"])) for rows in self.scan(columns, [bucket]))
        names = batches.gather(older, part_of(WEBPAGE, columns))

        def renamed(rows: pa.Table) -> pa.Table:
            stored = names["url"].take(pc.index_in(rows["url"], names["respelled"]))
            return batches.with_columns(rows, url=pc.coalesce(stored, rows["url"]))

        return batches.sort_stream(map(renamed, updates), ("url",), None)

    def apply(
        self, bucket: int, updates: Iterator[pa.Table], change: Change, blank: Page, attempt: str, run: int
    ) -> PageFile:
        """The bucket's next file. `updates` are sorted by `url`, and a URL that is not known starts as `blank`."""
        return self._apply(bucket, self._as_stored(bucket, updates), change, blank, attempt, run)

    def _apply(
        self, bucket: int, updates: Iterator[pa.Table], change: Change, blank: Page, attempt: str, run: int
    ) -> PageFile:
        first, rest = batches.peek(updates)
        pieces = batches.align(self.scan(None, [bucket]), WEBPAGE, rest, first.schema, "url")
        return self.replace(bucket, (_merged(old, new, change, blank) for old, new in pieces), attempt, run)

    def set_columns(self, bucket: int, values: Iterator[pa.Table], attempt: str, run: int) -> PageFile:
        """`values` has one row for each of some known URLs, sorted, with the columns that they get."""

        def change(pages: pa.Table, updates: pa.Table, _: Mask) -> pa.Table:
            return batches.with_columns(pages, **{name: updates[name] for name in updates.schema.names})

        return self._apply(bucket, values, change, Page(""), attempt, run)
