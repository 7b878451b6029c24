"""The `link` table. A large bucket has several files, and tombstones that rule out the links of earlier copies."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import structs

from crawltune.model.files import LinkFile
from crawltune.storage import parquet
from crawltune.storage.fs import Files
from crawltune.storage.schemas import LINK, bucket_of, part_of
from crawltune.storage.tables.buckets import BucketTable
from crawltune.storage.tables.layers import Sizes
from crawltune.storage.tables.merging import Mask, in_order, locate
from crawltune.support import batches
from crawltune.urls.normalize import host_of

# A tombstone says that a source's links from earlier rounds are out of date.
TOMBSTONES = part_of(LINK, ("source", "round"))


def _read_tombstones(files: Files, *paths: str) -> pa.Table:
    return batches.gather(
        (table for path in paths for table in parquet.read(files, path, TOMBSTONES)), TOMBSTONES
    ).combine_chunks()


def _newest(tombstones: Iterable[pa.Table]) -> pa.Table:
    """One for each source, sorted."""
    rounds = batches.gather(tombstones, TOMBSTONES).group_by("source", use_threads=False).aggregate([("round", "max")])
    return rounds.rename_columns({"round_max": "round"}).select(TOMBSTONES.names).sort_by("source").combine_chunks()


def _ruled_out(links: pa.Table, tombstones: pa.Table) -> tuple[Mask, pa.Array]:
    """Which links are, and the numbers of the tombstones that say so."""
    sources = links["source"].combine_chunks().dictionary_encode()
    codes = sources.indices.to_numpy()
    places, is_missing = locate(tombstones["source"], sources.dictionary)
    rounds = np.zeros(len(places), np.int32)
    rounds[~is_missing] = tombstones["round"].to_numpy()[places[~is_missing]]
    mask = links["round"].to_numpy() < rounds[codes]
    return mask, pc.unique(places[codes[mask]])


def first_to_merge(listed: Sequence[LinkFile]) -> int:
    """Of a bucket's files, oldest first. Each that stays is mostly current, and larger than all after it together.

    So there are few files, and a link is written again only when its file has doubled.
    """
    for number, file in enumerate(listed):
        if file.stale > file.current_rows or file.current_rows <= sum(f.current_rows for f in listed[number + 1 :]):
            return number
    return len(listed)


class LinkTable(BucketTable[LinkFile]):
    name = "link"
    schema = LINK

    def __init__(self, files: Files, listed: Sequence[LinkFile], bucket_count: int, part_rows: int) -> None:
        super().__init__(files, listed, bucket_count)
        self._sizes = Sizes(part_rows)
        # Not of a method: a cycle would keep a reader's hold on the files after it is done.
        self._read_tombstones = lru_cache(1)(partial(_read_tombstones, files))

    def _tombstones(self, bucket: int) -> pa.Table:
        return self._read_tombstones(*(file.path for file in self.files_of(bucket) if file.is_tombstones))

    def _links_of(self, bucket: int) -> list[LinkFile]:
        return [file for file in self.files_of(bucket) if not file.is_tombstones]

    def _current(self, listed: Sequence[LinkFile], tombstones: pa.Table, rows: int) -> Iterator[pa.Table]:
        def read(file: LinkFile) -> Iterator[pa.Table]:
            for links in parquet.read(self._files, file.path, LINK, rows=rows):
                yield links.filter(~_ruled_out(links, tombstones)[0]) if file.stale else links

        return in_order(map(read, listed))

    def _scan(self, bucket: int, columns: Sequence[str] | None, rows: int) -> Iterator[pa.Table]:
        if len(self.files_of(bucket)) == 1:
            return super()._scan(bucket, columns, rows)
        tables = self._current(self._links_of(bucket), self._tombstones(bucket), rows)
        return (table.select(columns or LINK.names) for table in tables)

    def look_up(self, url: str, columns: Sequence[str] | None = None) -> pa.Table:
        bucket = bucket_of(host_of(url), self.bucket_count)
        links = batches.gather((self._look_in(file, url, LINK) for file in self._links_of(bucket)), LINK)
        if len(links) and len(tombstones := self._tombstones(bucket)):
            links = links.filter(~_ruled_out(links, tombstones)[0])
        return links.select(columns or LINK.names)

    def write(self, bucket: int, rows: Iterable[pa.Table], attempt: str) -> LinkFile:
        return LinkFile(**structs.asdict(super().write(bucket, rows, attempt)))

    def takes_deltas(self, bucket: int, tombstones: int) -> bool:
        """Not if it is small, or if its tombstones, with so many more, would be too many for readers to hold."""
        tombstones += sum(file.rows for file in self.files_of(bucket) if file.is_tombstones)
        return self._sizes.small < self.rows_in(bucket) and tombstones <= self._sizes.part // 2

    def _with_tombstones(
        self, bucket: int, found: Sequence[LinkFile], new: pa.Table
    ) -> tuple[list[LinkFile], pa.Table]:
        """The bucket's files with their stale links counted, and the tombstones that rule out any."""
        tombstones = _newest([self._tombstones(bucket), new])
        is_used = np.zeros(len(tombstones), bool)
        listed = []
        for file in (*self._links_of(bucket), *found):
            listed.append(counted := structs.replace(file, stale=0))
            for links in parquet.read(self._files, file.path, TOMBSTONES):
                mask, numbers = _ruled_out(links, tombstones)
                counted.stale += int(mask.sum())
                is_used[numbers] = True
        return listed, tombstones.filter(is_used)

    def add(self, bucket: int, found: Sequence[LinkFile], new_tombstones: pa.Table, attempt: str) -> list[LinkFile]:
        """The bucket's next files, with the links that later rounds have found, and without those that are marked."""
        listed, tombstones = [*self._links_of(bucket), *found], self._tombstones(bucket)
        if len(new_tombstones):
            listed, tombstones = self._with_tombstones(bucket, found, new_tombstones)
        if merged := listed[(first := first_to_merge(listed)) :]:
            listed[first:] = [self.write(bucket, self._current(merged, tombstones, batches.CHUNK_ROWS), attempt)]
        if not any(file.stale for file in listed):
            return listed
        if tombstones == self._tombstones(bucket):
            return listed + [file for file in self.files_of(bucket) if file.is_tombstones]
        written = parquet.write(self._files, f"link/{bucket:05d}-{attempt}.marks.parquet", TOMBSTONES, [tombstones])
        return [*listed, LinkFile(written.path, written.rows, written.bytes, bucket, is_tombstones=True)]
