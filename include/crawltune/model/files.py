"""Files, as a manifest lists them. Paths start from the crawl folder."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import TypeVar

from msgspec import Struct

TABLE_FOLDERS = ("webpage", "host", "link")


class DataFile(Struct):
    path: str
    rows: int
    bytes: int


class ListFile(DataFile):
    list: int  # its number in the round


class ParsedFile(DataFile):
    outlinks: int


class WarcFile(Struct):
    path: str
    index: str  # a Parquet file with an Attempt for each record
    bytes: int


class BucketFile(DataFile):
    bucket: int


class PageFile(BucketFile):
    """With enough about its rows that `status` reads no file, and generate only those with work."""

    statuses: dict[str, int]
    due: float | None  # the earliest next_fetch_time
    run: int  # the one that wrote it
    due_in_run: float | None  # the earliest of the rows that this run is not done with
    respelled: int = 0  # rows that today's rules would spell otherwise


F = TypeVar("F", bound=BucketFile)


def _replaced(old: list[F], new: list[F]) -> list[F]:
    merged = {file.bucket: file for file in old + new}
    return [merged[bucket] for bucket in sorted(merged)]


class TableFiles(Struct):
    """The files of the tables, or those that a task has written for them."""

    webpage: list[PageFile] = []
    host: list[BucketFile] = []
    link: list[BucketFile] = []

    @property
    def paths(self) -> set[str]:
        return {file.path for file in (*self.webpage, *self.host, *self.link)}

    @property
    def next_due(self) -> float | None:
        return min((file.due for file in self.webpage if file.due is not None), default=None)

    @property
    def statuses(self) -> Counter[str]:
        return sum((Counter(file.statuses) for file in self.webpage), Counter())

    def replace(self, written: Iterable[TableFiles]) -> None:
        """Put each file in the place of its table's file for that bucket, and carry the others forward."""
        parts = list(written)
        self.webpage = _replaced(self.webpage, [file for part in parts for file in part.webpage])
        self.host = _replaced(self.host, [file for part in parts for file in part.host])
        self.link = _replaced(self.link, [file for part in parts for file in part.link])
