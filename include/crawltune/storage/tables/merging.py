"""Merges rows that are sorted by URL."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import structs
from numpy.typing import NDArray

from crawltune.model.page import Page
from crawltune.storage.schemas import WEBPAGE, hosts_of, url_hashes
from crawltune.support import batches

SLICE_ROWS = 1000  # stretches of unchanged rows are not even copied, if they are this long on average

Mask = NDArray[np.bool_]
Places = NDArray[np.int64]
# Is given the rows that some updates name, those updates, and which of the rows are new. Returns the rows, changed.
Change = Callable[[pa.Table, pa.Table, Mask], pa.Table]


def bisected(known: pa.ChunkedArray, urls: pa.Array, side: str) -> Places:
    """A binary search for all the URLs at once. It can go when Airflow's constraints allow `pc.search_sorted`."""
    whole = known.combine_chunks() if isinstance(known, pa.ChunkedArray) else known  # or each `take` would do that
    lies_before = pc.less if side == "left" else pc.less_equal
    places, width = np.zeros(len(urls), np.int64), len(whole)
    while width:
        step = (width + 1) // 2
        places += step * np.asarray(lies_before(whole.take(places + step - 1), urls))
        width -= step
    return places


def places_in(known: pa.ChunkedArray, urls: pa.Array, side: str = "left") -> Places:
    if not len(known) or not len(urls):
        return np.zeros(len(urls), np.int64)
    if not hasattr(pc, "search_sorted"):
        return bisected(known, urls, side)
    return np.asarray(pc.search_sorted(known, urls, side=side).to_numpy(), np.int64)


def locate(known: pa.ChunkedArray, urls: pa.Array) -> tuple[Places, Mask]:
    """Where each URL lies among sorted ones, or would, and whether it is missing there."""
    places = places_in(known, urls)
    return places, places == places_in(known, urls, "right")


def interleaved(tables: Sequence[pa.Table]) -> pa.Table:
    """Tables that are sorted by `url` and share none, as one. The largest only fills the gaps, which spares a sort."""
    *others, largest = sorted(tables, key=len)
    if not (others := [table for table in others if len(table)]):
        return largest
    few = interleaved(others)
    return spliced(largest, few, places_in(largest["url"], few["url"]), np.ones(len(few), bool))


def in_order(streams: Iterable[Iterator[pa.Table]]) -> Iterator[pa.Table]:
    """Streams that are sorted by `url`, as one. It holds a table of each, however many rows share a URL."""
    buffered = [(table, stream) for stream in streams if (table := next(filter(len, stream), None))]
    while buffered:
        limit = pa.array([min(table["url"][-1].as_py() for table, _ in buffered)])
        cuts = [(table, stream, places_in(table["url"], limit, "right")[0]) for table, stream in buffered]
        pieces = [table.slice(0, end) for table, _, end in cuts if end]
        yield pieces[0] if len(pieces) == 1 else batches.sort(pa.concat_tables(pieces), ["url"])
        rests = ((table.slice(end) or next(filter(len, stream), None), stream) for table, stream, end in cuts)
        buffered = [(table, stream) for table, stream in rests if table]


def _new_rows(urls: pa.Array, blank: Page) -> pa.Table:
    given = {name: value for name, value in structs.asdict(blank).items() if value is not None}
    same = {name: pa.repeat(pa.scalar(value, WEBPAGE.field(name).type), len(urls)) for name, value in given.items()}
    return batches.conform(pa.table({**same, "url": urls, "host": hosts_of(urls), **url_hashes(urls)}), WEBPAGE)


def spliced(old: pa.Table, rows: pa.Table, places: Places, is_new: Mask) -> pa.Table:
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


def merged(old: pa.Table, updates: pa.Table, change: Change, blank: Page) -> pa.Table:
    """`old` with the updates for its range of URLs, still sorted. Rows without an update are only copied."""
    if not len(updates):
        return old
    urls = updates["url"].unique()
    places, is_new = locate(old["url"], urls)
    rows = old.take(places[~is_new])
    if is_new.any():
        rows = pa.concat_tables([rows, _new_rows(urls.filter(is_new), blank)])
        rows = rows.take(np.argsort(np.argsort(is_new, kind="stable")))
    return spliced(old, change(rows, updates, is_new), places, is_new)
