"""One range of a bucket's URLs in `webpage`: a base of disjoint layers, and a delta whose rows replace the base's."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate, chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import structs

from crawltune.model.files import Layer, PageFile
from crawltune.model.page import Page
from crawltune.storage import parquet
from crawltune.storage.fs import Files
from crawltune.storage.schemas import DELTA, REPLACES, WEBPAGE, part_of, text_hash, url_hashes
from crawltune.storage.tables import merging
from crawltune.storage.tables.layers import ROUNDING, Destination, Sizes, counted, with_times
from crawltune.storage.tables.merging import Change, Mask, Places
from crawltune.support import batches

DELTA_SHARE = 8  # a delta is held in memory, and never outgrows this fraction of its base
_REWRITTEN_ROW, _SEARCHED_ROW = 1 / 20, 1 / 600  # what these cost beside a changed row
_HASHES = part_of(WEBPAGE, ("url_key", "url_hash"))
_TIMES = ("next_fetch_time", "run", "tries")

Sieve = Callable[[pa.Table], Mask]
Wanted = Callable[[PageFile], bool]


def is_worth_compacting(base: str, base_rows: int, rewritten: int) -> bool:
    """Once writing its deltas has cost what a new base costs, which makes the sum of both least.

    Each base has a limit of its own around that, so that parts which grow alike are compacted in different rounds.
    """
    return rewritten >= base_rows * (0.5 + text_hash(base) / 2**32)


def sought(urls: pa.Array) -> pa.Table:
    """Sorted, distinct URLs, with the hashes by which their rows are found."""
    return pa.table({"url": urls, **url_hashes(urls)})


def _as_early(file: PageFile, other: PageFile) -> list[bool]:
    """For each earliest time that the file has, whether the other has it too."""
    pairs = ((file.due, other.due), (file.due_in_run, other.due_in_run))
    return [theirs is not None and theirs <= own + ROUNDING for own, theirs in pairs if own is not None]


class Part:
    def __init__(self, files: Files, listed: Sequence[PageFile]) -> None:
        self._files = files
        self.listed = listed
        self.start, self.end = listed[0].start, listed[0].end
        self._base = [file for file in listed if file.layer != Layer.DELTA]
        self._delta = next((file for file in listed if file.layer == Layer.DELTA), None)
        # The base's rows are numbered through, file after file.
        sizes = accumulate((file.rows for file in self._base), initial=0)
        self._firsts = dict(zip((file.path for file in self._base), sizes, strict=False))

    @property
    def rows(self) -> int:
        return sum(file.current_rows for file in self.listed)

    @cached_property
    def _replaced(self) -> Places:
        tables = parquet.read(self._files, self._delta.path, DELTA, [REPLACES]) if self._delta else ()
        return np.sort(batches.gather(tables, part_of(DELTA, [REPLACES]))[REPLACES].drop_null().to_numpy())

    def _is_current(self, file: PageFile, start: int, count: int) -> Mask:
        """For so many of a file's rows, from that one on."""
        mask = np.ones(count, bool)
        if file.current_rows < file.rows:
            first = self._firsts[file.path] + start
            low, high = np.searchsorted(self._replaced, [first, first + count])
            mask[self._replaced[low:high] - first] = False
        return mask

    def read(self, file: PageFile, columns: Sequence[str] | None, rows: int = batches.CHUNK_ROWS) -> Iterator[pa.Table]:
        """The file's rows that nothing has replaced."""
        start = 0
        for table in parquet.read(self._files, file.path, WEBPAGE, columns, rows):
            mask = self._is_current(file, start, len(table))
            start += len(table)
            if mask.any():
                yield table if mask.all() else table.filter(mask)

    def sift(self, file: PageFile, columns: Sequence[str], by: pa.Schema, sieve: Sieve) -> Iterator[pa.Table]:
        """Those of them that pass a sieve, which gets the columns `by`."""

        def choose(start: int, rows: pa.Table) -> Places:
            return np.flatnonzero(sieve(rows) & self._is_current(file, start, len(rows)))

        return parquet.sift(self._files, file.path, part_of(WEBPAGE, columns), by, choose)

    def scan(
        self, columns: Sequence[str] | None, rows: int = batches.CHUNK_ROWS, only: Wanted | None = None
    ) -> Iterator[pa.Table]:
        """In the order of their URLs."""
        listed = list(filter(only, self.listed))
        if len(listed) == 1:
            yield from self.read(listed[0], columns, rows)
            return
        names = None if columns is None else list(dict.fromkeys([*columns, "url"]))
        streams = [(self.read(file, names, rows), part_of(WEBPAGE, names)) for file in listed]
        for pieces in batches.align_all(streams, "url"):
            merged = merging.interleaved(pieces)
            yield from batches.slices(merged if columns is None else merged.select(columns), rows)

    def find(self, file: PageFile, urls: pa.Table, columns: Sequence[str] | None) -> tuple[pa.Table, Places]:
        """A base file's rows for some URLs, also those that are replaced, and their numbers. See `sought`."""
        wanted = urls["url"].to_pylist()
        numbers, hits = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        by_key = np.argsort(keys := urls["url_key"].to_numpy())
        keys, hashes = keys[by_key], urls["url_hash"].to_numpy()[by_key]
        known = pa.array(keys)

        def may_hold(least: str, greatest: str) -> bool:
            return bisect_left(wanted, least) < bisect_right(wanted, greatest)

        def choose(start: int, rows: pa.Table) -> Places:
            places = np.flatnonzero(pc.is_in(rows["url_key"], known).to_numpy(zero_copy_only=False))
            own = np.searchsorted(keys, rows["url_key"].to_numpy()[places])
            is_same = rows["url_hash"].to_numpy()[places] == hashes[own]
            numbers.append(start + places[is_same])
            hits.append(by_key[own[is_same]])
            return np.asarray(places[is_same])

        schema = part_of(WEBPAGE, columns)
        rest = part_of(WEBPAGE, {*_HASHES.names, *schema.names} - {"url"})
        found = parquet.sift(self._files, file.path, rest, _HASHES, choose, may_hold) if wanted else ()
        rows = batches.gather(found, rest).append_column("url", urls["url"].take(np.concatenate(hits)))
        return batches.conform(rows, schema), np.concatenate(numbers)

    def _without(self, file: PageFile, rows: pa.Table, numbers: Places) -> PageFile:
        """The summary of a file of the base, once these rows are replaced too."""
        left = counted(file, rows, -1)
        found = blank = structs.replace(left, due=None, due_in_run=None)
        if not any(_as_early(file, with_times(blank, rows))):
            return left
        start = 0
        for table in parquet.read(self._files, file.path, WEBPAGE, _TIMES):
            mask = self._is_current(file, start, len(table))
            mask[numbers[(numbers >= start) & (numbers < start + len(table))] - start] = False
            start += len(table)
            found = with_times(found, table.filter(mask))
            if all(_as_early(file, found)):  # most often, other rows are due at that same time
                return left
        return found

    def _with_delta(self, updates: pa.Table, change: Change, blank: Page, to: Destination) -> list[PageFile]:
        delta = batches.gather(parquet.read(self._files, self._delta.path, DELTA) if self._delta else (), DELTA)
        urls = updates["url"].unique()
        places, is_new = merging.locate(delta["url"], urls)
        known = [delta.take(places[~is_new])]
        missing = sought(urls.filter(is_new))
        base = {file.path: file for file in self._base}
        # What the narrow layers hold need not be looked for in the wide one.
        for file in self._base:
            rows, numbers = self.find(file, missing, None)
            if len(rows):
                known.append(rows.append_column(DELTA.field(REPLACES), [numbers + self._firsts[file.path]]))
                missing = missing.filter(merging.locate(rows["url"], missing["url"])[1])
                base[file.path] = self._without(file, rows, numbers)
        old = merging.interleaved(known)
        rows = merging.merged(old.drop_columns(REPLACES), updates, change, blank)
        rows = rows.append_column(DELTA.field(REPLACES), old[REPLACES].take(pc.index_in(urls, old["url"])))
        written = to.one_file(Layer.DELTA, [merging.spliced(delta, rows, places, is_new)])
        written.rewritten = written.rows + (self._delta.rewritten if self._delta else 0)
        return [*base.values(), written]

    def _room_in_delta(self, sizes: Sizes) -> int:
        """For how many updates. None fit if the part is to be written whole."""
        base_rows = sum(file.rows for file in self._base)
        rows, rewritten = (self._delta.rows, self._delta.rewritten) if self._delta else (0, 0)
        if self._base[0].layer == Layer.WHOLE or is_worth_compacting(self._base[0].path, base_rows, rewritten):
            return 0
        return max(0, max(base_rows // DELTA_SHARE, sizes.small) - rows)

    def burden(self, sizes: Sizes) -> float:
        """What its next update costs however few rows it changes, counted in changed rows."""
        return self.rows * (_SEARCHED_ROW if self._room_in_delta(sizes) else _REWRITTEN_ROW)

    def updated(self, updates: Iterator[pa.Table], change: Change, blank: Page, to: Destination) -> list[PageFile]:
        """The files that take its place, among which may be some of its own."""
        first, is_all = batches.start_of(updates, self._room_in_delta(to.sizes))
        if is_all:
            return self._with_delta(pa.concat_tables(first), change, blank, to)
        pieces = batches.align(self.scan(None), WEBPAGE, chain(first, updates), first[0].schema, "url")
        merge = partial(merging.merged, change=change, blank=blank)
        return to.parts((merge(old, new) for old, new in pieces), self.rows)
