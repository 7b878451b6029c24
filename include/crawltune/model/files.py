"""Files, as a manifest lists them. Paths start from the crawl folder."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from enum import StrEnum
from typing import TypeVar

from msgspec import Struct, field

TABLE_FOLDERS = ("webpage", "host", "link", "template", "check")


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

    @property
    def current_rows(self) -> int:
        """Those that no later file has replaced."""
        return self.rows


class LinkFile(BucketFile):
    """Some of a bucket's links, or the tombstones by which some of them are out of date."""

    stale: int = 0  # its rows that the tombstones rule out
    is_tombstones: bool = field(default=False, name="is_marks")

    @property
    def current_rows(self) -> int:
        return 0 if self.is_tombstones else self.rows - self.stale


class Layer(StrEnum):
    """Which of its part's rows a file of `webpage` holds. A part's files are listed in this order."""

    WHOLE = "whole"  # all: the part is small, or of format 1
    BEST = "best"  # of the URLs that only wait for their first attempt, those with the highest scores,
    FRONTIER = "frontier"  # and the rest
    TRIED = "tried"  # all others
    DELTA = "delta"  # what has changed since those three were written


class PageFile(BucketFile):
    """With enough about its rows that `status` reads no file, and generate only those with work.

    Rows that a delta has replaced count in `rows`, and may in `best`, `hops` and `changed`, but in nothing else.
    """

    statuses: dict[str, int]
    due: float | None  # the earliest next_fetch_time
    run: int  # the one that wrote it
    due_in_run: float | None  # the earliest of the rows that this run is not done with
    respelled: int = 0  # rows that wait to be moved to today's spelling
    pages: int | None = None  # live ones, without sitemaps and assets. Earlier releases did not count these two
    seeds: int | None = None
    layer: Layer = Layer.WHOLE
    start: str = ""  # its part holds the bucket's URLs from this one on,
    end: str | None = None  # and before this one
    best: tuple[float, int] | None = None  # minus the highest score, and the least url_hash with that score
    hops: int | None = None  # the most
    changed: float | None = None  # no change_time is later. None: not known
    rewritten: int = 0  # the rows of this delta, and of all before it on the same base

    @property
    def current_rows(self) -> int:
        return sum(self.statuses.values())

    @property
    def only_waits(self) -> bool:
        return self.layer in (Layer.BEST, Layer.FRONTIER)

    def is_due(self, run: int, horizon: float) -> bool:
        earliest = self.due_in_run if self.run == run else self.due
        return earliest is not None and earliest <= horizon


F = TypeVar("F", bound=BucketFile)


def _replaced(old: list[F], new: list[F]) -> list[F]:
    written = {file.bucket for file in new}
    return sorted([file for file in old if file.bucket not in written] + new, key=lambda file: file.bucket)


def _replaced_parts(old: list[PageFile], new: list[PageFile]) -> list[PageFile]:
    ranges = defaultdict[int, set[tuple[str, str | None]]](set)
    for file in new:
        ranges[file.bucket].add((file.start, file.end))

    def stays(file: PageFile) -> bool:
        return not any(start <= file.start and (end is None or file.start < end) for start, end in ranges[file.bucket])

    return sorted([*filter(stays, old), *new], key=lambda file: (file.bucket, file.start))


class Mark(Struct):
    """How far a job has come that follows the rounds."""

    round: int = 0
    time: float = 0.0


class TableFiles(Struct):
    """The files of the tables, or those that a task has written for them."""

    webpage: list[PageFile] = []
    host: list[BucketFile] = []
    link: list[LinkFile] = []
    template: list[BucketFile] = []
    templates_until: int = 0  # the last round whose hosts have their templates stored, if they have any
    check: list[BucketFile] = []
    leads_until: Mark = field(default_factory=Mark)
    rates_until: Mark = field(default_factory=Mark)

    @property
    def paths(self) -> set[str]:
        return {file.path for file in (*self.webpage, *self.host, *self.link, *self.template, *self.check)}

    @property
    def next_due(self) -> float | None:
        return min((file.due for file in self.webpage if file.due is not None), default=None)

    @property
    def statuses(self) -> Counter[str]:
        return sum((Counter(file.statuses) for file in self.webpage), Counter())

    def replace(self, written: Iterable[TableFiles]) -> None:
        """Put the files in the place of their table's for that bucket or part, and carry the others forward."""
        parts = list(written)
        self.webpage = _replaced_parts(self.webpage, [file for part in parts for file in part.webpage])
        self.host = _replaced(self.host, [file for part in parts for file in part.host])
        self.link = _replaced(self.link, [file for part in parts for file in part.link])
        self.template = _replaced(self.template, [file for part in parts for file in part.template])
        self.check = _replaced(self.check, [file for part in parts for file in part.check])
