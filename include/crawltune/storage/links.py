"""The `link` table. A large bucket has several files, and marks that rule out the links of pages' earlier copies."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import structs

from crawltune import batches
from crawltune.model.files import LinkFile
from crawltune.storage import parquet
from crawltune.storage.buckets import BucketTable
from crawltune.storage.files import Files
from crawltune.storage.layers import Sizes
from crawltune.storage.merging import Mask, in_order, locate
from crawltune.storage.schemas import LINK, bucket_of, part_of
from crawltune.urls.normalize import host_of

# A mark says that a source's links from earlier rounds are out of date.
MARKS = part_of(LINK, ("source", "round"))


def _read_marks(files: Files, *paths: str) -> pa.Table:
    return batches.gather(
        (table for path in paths for table in parquet.read(files, path, MARKS)), MARKS
    ).combine_chunks()


def _newest(marks: Iterable[pa.Table]) -> pa.Table:
    """One for each source, sorted."""
    rounds = batches.gather(marks, MARKS).group_by("source", use_threads=False).aggregate([("round", "max")])
    return rounds.rename_columns({"round_max": "round"}).select(MARKS.names).sort_by("source").combine_chunks()


def _ruled_out(links: pa.Table, marks: pa.Table) -> tuple[Mask, pa.Array]:
    """Which links are, and the numbers of the marks that say so."""
    sources = links["source"].combine_chunks().dictionary_encode()
    codes = sources.indices.to_numpy()
    places, is_missing = locate(marks["source"], sources.dictionary)
    rounds = np.zeros(len(places), np.int32)
    rounds[~is_missing] = marks["round"].to_numpy()[places[~is_missing]]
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

    def __init__(self, files: Files, listed: Sequence[LinkFile], bucket_count: int, part_rows: int = 0) -> None:
        super().__init__(files, listed, bucket_count)
        self._sizes = Sizes(part_rows)
        # Not of a method: a cycle would keep a reader's hold on the files after it is done.
        self._read_marks = lru_cache(1)(partial(_read_marks, files))

    def _marks(self, bucket: int) -> pa.Table:
        return self._read_marks(*(file.path for file in self.files_of(bucket) if file.is_marks))

    def _links_of(self, bucket: int) -> list[LinkFile]:
        return [file for file in self.files_of(bucket) if not file.is_marks]

    def _current(self, listed: Sequence[LinkFile], marks: pa.Table, rows: int) -> Iterator[pa.Table]:
        def read(file: LinkFile) -> Iterator[pa.Table]:
            for links in parquet.read(self._files, file.path, LINK, rows=rows):
                yield links.filter(~_ruled_out(links, marks)[0]) if file.stale else links

        return in_order(map(read, listed))

    def _scan(self, bucket: int, columns: Sequence[str] | None, rows: int) -> Iterator[pa.Table]:
        if len(self.files_of(bucket)) == 1:
            return super()._scan(bucket, columns, rows)
        tables = self._current(self._links_of(bucket), self._marks(bucket), rows)
        return (table.select(columns or LINK.names) for table in tables)

    def look_up(self, url: str, columns: Sequence[str] | None = None) -> pa.Table:
        bucket = bucket_of(host_of(url), self.bucket_count)
        links = batches.gather((self._look_in(file, url, LINK) for file in self._links_of(bucket)), LINK)
        if len(links) and len(marks := self._marks(bucket)):
            links = links.filter(~_ruled_out(links, marks)[0])
        return links.select(columns or LINK.names)

    def write(self, bucket: int, rows: Iterable[pa.Table], attempt: str) -> LinkFile:
        return LinkFile(**structs.asdict(super().write(bucket, rows, attempt)))

    def takes_deltas(self, bucket: int, marks: int) -> bool:
        """Not if it is small, or if its marks, with so many more, would be too many for readers to hold."""
        marks += sum(file.rows for file in self.files_of(bucket) if file.is_marks)
        return 0 < self._sizes.small < self.rows_in(bucket) and marks <= self._sizes.part // 2

    def _marked(self, bucket: int, found: Sequence[LinkFile], new: pa.Table) -> tuple[list[LinkFile], pa.Table]:
        """The bucket's files with their stale links counted, and the marks that rule out any."""
        marks = _newest([self._marks(bucket), new])
        is_used = np.zeros(len(marks), bool)
        listed = []
        for file in (*self._links_of(bucket), *found):
            listed.append(counted := structs.replace(file, stale=0))
            for links in parquet.read(self._files, file.path, MARKS):
                mask, numbers = _ruled_out(links, marks)
                counted.stale += int(mask.sum())
                is_used[numbers] = True
        return listed, marks.filter(is_used)

    def add(self, bucket: int, found: Sequence[LinkFile], new_marks: pa.Table, attempt: str) -> list[LinkFile]:
        """The bucket's next files, with the links that later rounds have found, and without those that are marked."""
        listed, marks = [*self._links_of(bucket), *found], self._marks(bucket)
        if len(new_marks):
            listed, marks = self._marked(bucket, found, new_marks)
        if merged := listed[(first := first_to_merge(listed)) :]:
            listed[first:] = [self.write(bucket, self._current(merged, marks, batches.CHUNK_ROWS), attempt)]
        if not any(file.stale for file in listed):
            return listed
        if marks == self._marks(bucket):
            return listed + [file for file in self.files_of(bucket) if file.is_marks]
        written = parquet.write(self._files, f"link/{bucket:05d}-{attempt}.marks.parquet", MARKS, [marks])
        return [*listed, LinkFile(written.path, written.rows, written.bytes, bucket, is_marks=True)]
