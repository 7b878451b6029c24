"""Writes rows of `webpage` as parts and layers, and keeps the manifest's summary of each file."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import reduce
from itertools import chain, count
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import structs
from numpy.typing import NDArray

from crawltune.model.files import Layer, PageFile
from crawltune.model.page import LIVE, Page, Status
from crawltune.policy import due
from crawltune.storage import parquet
from crawltune.storage.fs import Files
from crawltune.storage.schemas import DELTA, WEBPAGE, url_hashes
from crawltune.support import batches

BEST_SHARE = 32  # one in so many. Rounds use up fewer than that before the part is compacted
TRIED_GROUP_ROWS = 8192  # these rows are wide, so a look-up should decode few that it does not want
ROUNDING = 1e-5  # files hold times to the microsecond
_MAY_WAIT_WITH = (
    "hops",
    "metadata",
    "listed_time",
    "fixed_interval",
    "redirects",
    "respelled",
    "url_key",
    "own_interval",
    "found_on",
    "found_later",
)
_HISTORY = [each.name for each in structs.fields(Page) if each.default is None and each.name not in _MAY_WAIT_WITH]


class Sizes(NamedTuple):
    part: int  # the most rows of a part

    @property
    def small(self) -> int:
        """So few rows are rewritten as fast as a delta is kept."""
        return self.part // 64

    @property
    def chunk(self) -> int:
        return min(batches.CHUNK_ROWS, self.part // 4)


def live_pages(rows: pa.Table) -> int:
    is_page = reduce(pc.and_, (pc.is_null(rows[name]) for name in ("sitemap", "asset", "rejected")))
    return pc.sum(pc.and_(is_page, pc.is_in(rows["status"], pa.array(LIVE)))).as_py() or 0


def counted(file: PageFile, rows: pa.Table, sign: int) -> PageFile:
    """With these rows added to its counts, or taken from them."""
    statuses = Counter(file.statuses)
    statuses.update({status: sign * number for status, number in batches.counts(rows["status"]).items()})
    return structs.replace(
        file,
        statuses=dict(+statuses),
        respelled=file.respelled + sign * (len(rows) - rows["respelled"].null_count),
        pages=(file.pages or 0) + sign * live_pages(rows),
        seeds=(file.seeds or 0) + sign * (pc.sum(rows["seed"]).as_py() or 0),
    )


def with_times(file: PageFile, rows: pa.Table) -> PageFile:
    """With the times at which these rows are due."""

    def earliest(before: float | None, times: NDArray[np.float64]) -> float | None:
        least = float(times.min(initial=math.inf if before is None else before))
        return least if math.isfinite(least) else None

    times = rows["next_fetch_time"].to_numpy()
    in_run = earliest(file.due_in_run, times[due.is_open(rows, file.run)])
    return structs.replace(file, due=earliest(file.due, times), due_in_run=in_run)


def _with_bounds(file: PageFile, rows: pa.Table) -> PageFile:
    ranks = 0.0 - rows["score"].to_numpy()
    best = float(ranks.min()), int(rows["url_hash"].to_numpy()[ranks == ranks.min()].min())
    hops = max(file.hops or 0, pc.max(rows["hops"]).as_py() or 0)
    changed = max(file.changed or 0.0, (pc.max(rows["change_time"]).as_py() or 0.0) + ROUNDING)
    return structs.replace(file, best=min(best, file.best or best), hops=hops, changed=changed)


def _split(rows: pa.Table) -> dict[Layer, pa.Table]:
    """The best are those of each stretch of URLs, so that a host cap finds some of every large host among them."""
    is_untouched = pc.and_(pc.equal(rows["status"], Status.UNFETCHED.value), pc.equal(rows["tries"], 0))
    nulls = (pc.is_null(rows[name]) for name in _HISTORY if rows[name].null_count < len(rows))
    waits = reduce(pc.and_, nulls, is_untouched).to_numpy(zero_copy_only=False)
    is_best = np.zeros(len(rows), bool)
    if waits.any():
        scores = rows["score"].to_numpy()
        most = math.ceil(waits.sum() / BEST_SHARE)
        near = np.flatnonzero(waits & (scores >= np.partition(scores[waits], -most)[-most]))
        is_best[near[np.lexsort((rows["url_hash"].to_numpy()[near], -scores[near]))[:most]]] = True
    masks = {Layer.BEST: is_best, Layer.FRONTIER: waits & ~is_best, Layer.TRIED: ~waits}
    return {layer: rows.filter(mask) for layer, mask in masks.items() if mask.any()}


class _Output:
    """A file that is being written."""

    def __init__(self, file: PageFile, write: parquet.Groups) -> None:
        self.file = file
        self._write = write
        self._held: list[pa.Table] = []
        self._group_rows = TRIED_GROUP_ROWS if file.layer == Layer.TRIED else batches.CHUNK_ROWS

    def add(self, rows: pa.Table) -> None:
        self._held.append(rows)
        if sum(map(len, self._held)) >= self._group_rows // 2:
            self.flush()

    def flush(self) -> None:
        if not (size := sum(map(len, self._held))):
            return
        rows = pa.concat_tables(self._held)
        self._held = []
        self.file = with_times(counted(self.file, rows, 1), rows)
        self.file.rows += size
        if self.file.layer != Layer.WHOLE:
            self.file = _with_bounds(self.file, rows)
            if rows["url_key"].null_count:  # an earlier release wrote some of them
                rows = batches.with_columns(rows, **url_hashes(rows["url"]))
        for group in batches.slices(rows, math.ceil(size / max(1, round(size / self._group_rows)))):
            self._write(group)


@dataclass(frozen=True)
class Destination:
    """Where one attempt writes the files for one range of a bucket's URLs."""

    files: Files
    sizes: Sizes
    bucket: int
    name: str
    run: int
    start: str = ""
    end: str | None = None

    @contextmanager
    def _opened(self, layer: Layer, number: int) -> Iterator[_Output]:
        suffix = f"-{number}" * bool(number) + f".{layer}" * (layer != Layer.WHOLE)
        path = f"webpage/{self.bucket:05d}-{self.name}{suffix}.parquet"
        empty = PageFile(path, 0, 0, self.bucket, {}, None, self.run, None, pages=0, seeds=0, layer=layer)
        empty.start, empty.end = self.start, self.end
        schema = DELTA if layer == Layer.DELTA else WEBPAGE
        with parquet.writing(self.files, path, schema, for_picking=layer != Layer.WHOLE) as write:
            yield (output := _Output(empty, write))
            output.flush()
        output.file.bytes = write.bytes

    def one_file(self, layer: Layer, tables: Iterable[pa.Table], number: int = 0) -> PageFile:
        with self._opened(layer, number) as output:
            for rows in tables:
                output.add(rows)
        return output.file

    def _part(self, chunks: Iterator[pa.Table], most: float, number: int) -> list[PageFile]:
        """Takes chunks until it has so many rows."""
        first, is_all = batches.start_of(chunks, self.sizes.small)
        if is_all:
            return [self.one_file(Layer.WHOLE, first, number)]
        outputs: dict[Layer, _Output] = {}
        with ExitStack() as stack:
            for chunk in chain(first, chunks):
                for layer, rows in _split(chunk).items():
                    if layer not in outputs:
                        outputs[layer] = stack.enter_context(self._opened(layer, number))
                    outputs[layer].add(rows)
                if (most := most - len(chunk)) <= 0:
                    break
        return [outputs[layer].file for layer in Layer if layer in outputs]

    def parts(self, tables: Iterable[pa.Table], expected: int) -> list[PageFile]:
        """The files for all the range's rows. With about `expected` of them, the parts are of one size."""
        shares = math.ceil(expected / self.sizes.part)
        most = expected / shares if shares > 1 else self.sizes.part
        size = self.sizes.chunk
        chunks = batches.rechunk((piece for rows in tables for piece in batches.slices(rows, size)), size // 2)
        written: list[PageFile] = []
        start: str | None = self.start
        ahead = next(chunks, None)
        for number in count():
            part = self._part(chain([] if ahead is None else [ahead], chunks), most, number)
            ahead = next(chunks, None)
            end = self.end if ahead is None else ahead["url"][0].as_py()
            written += (structs.replace(file, start=start, end=end) for file in part)
            if ahead is None:
                break
            start = end
        return written
