"""The manifest: all that makes up a crawl at one commit."""

from __future__ import annotations

from collections import Counter
from enum import StrEnum

from msgspec import Struct, field

from crawltune.model.fetching import Outcome
from crawltune.model.files import DataFile, ListFile, ParsedFile, TableFiles, WarcFile
from crawltune.model.run import Run

FORMAT = 3  # of every commit
SEGMENTS, SEGMENT_LISTS = "segments", "rounds"
UNJUDGED = "unjudged"  # among the digests of `rules`, it has the stored URLs judged again


class Stage(StrEnum):
    """The last stage that a segment has been through."""

    GENERATED = "generated"
    FETCHED = "fetched"
    PARSED = "parsed"
    APPLIED = "applied"
    INVERTED = "inverted"


class Segment(Struct):
    """The files of one round."""

    round: int
    run: int
    stage: Stage
    urls: int
    lists: list[ListFile]
    fetched: list[WarcFile] = []
    hosts: list[DataFile] = []
    parsed: list[ParsedFile] = []
    outcomes: dict[str, int] = {}
    reparsed: list[ParsedFile] = []  # from `parse -force`, and waiting for updatedb
    earlier_parsed: list[ParsedFile] = []  # replaced by those, until they are pruned
    is_check: bool = False  # it checks links, and holds no page
    resent: int = 0  # of its successes, those that had a live copy,
    unchanged: int = 0  # and those of these that say what that did

    @property
    def verdicts(self) -> Counter[str]:
        """Its outcomes as a run's summary counts them: a page that was sent again, unchanged, is not modified."""
        verdicts = Counter(self.outcomes)
        verdicts.update({Outcome.SUCCESS.value: -self.unchanged, Outcome.NOTMODIFIED.value: self.unchanged})
        return +verdicts

    @property
    def has_revisits(self) -> bool:
        return bool(self.resent or self.outcomes.get(Outcome.NOTMODIFIED))

    @property
    def may_change_pages(self) -> bool:
        """By itself. A stored page that fails or is blocked stays as it is until that is confirmed."""
        return Outcome.SUCCESS in self.outcomes and not self.is_check

    @property
    def has_new_pages(self) -> bool:
        return self.outcomes.get(Outcome.SUCCESS, 0) > self.resent and not self.is_check

    @property
    def folder(self) -> str:
        return segment_folder(self.round)

    @property
    def paths(self) -> set[str]:
        listed = (*self.lists, *self.hosts, *self.parsed, *self.reparsed, *self.earlier_parsed)
        return {file.path for file in listed} | {path for part in self.fetched for path in (part.path, part.index)}

    @property
    def is_closed(self) -> bool:
        """No stage has anything left to do with it."""
        return self.stage == Stage.INVERTED and not self.reparsed

    @property
    def is_pruned(self) -> bool:
        """It may hold only some of its attempts."""
        return self.urls > 0 and not self.lists

    @property
    def warc_bytes(self) -> int:
        return sum(part.bytes for part in self.fetched)

    @property
    def host_groups_path(self) -> str:
        """A summary of the round's hosts, from which the fetch's time is predicted."""
        return f"{self.folder}/shape.json"

    @property
    def live_folder(self) -> str:
        """Where running fetch tasks tell how far they are."""
        return f"{self.folder}/live"


def segment_folder(round_number: int) -> str:
    return f"{SEGMENTS}/{round_number:06d}"


def round_of(path: str) -> int:
    """For a file in a segment's folder."""
    return int(path.split("/")[1])


class SegmentList(Struct):
    """A file that lists the segments from round `first` to round `last`."""

    path: str
    first: int
    last: int
    rounds: int  # fewer than that range, once some have expired
    last_run: int
    warc_bytes: int


class IndexState(Struct):
    sent: dict[str, str] = {}  # by bucket, the file that says what the index holds
    unsure: bool = True  # after a failure, it may hold pages that are on no record


class Manifest(Struct):
    id: str
    buckets: int
    format: int = FORMAT
    version: int = 0
    time: float = 0.0
    run: Run | None = None
    tables: TableFiles = field(default_factory=TableFiles)
    segments: list[Segment] = []  # all after those in `segment_lists`
    retired: dict[str, float] = {}  # superseded files, and since when
    rules: list[str] = []  # a digest of each set of URL rules by which stored URLs were last judged
    indexes: dict[str, IndexState] = {}  # by target
    segment_lists: list[SegmentList] = field(default_factory=list, name="ledgers")
    keeps_all_profiles: bool = False  # it began in format 1, whose release deleted none

    @property
    def paths(self) -> set[str]:
        """Every file that it names itself. Its segment lists name more."""
        sent = (path for state in self.indexes.values() for path in state.sent.values())
        segment_lists = (each.path for each in self.segment_lists)
        return self.tables.paths.union(sent, segment_lists, *(segment.paths for segment in self.segments))

    def note_rules(self, digest: str) -> None:
        self.rules = sorted({*self.rules, digest})

    def has_other_rules(self, digest: str) -> bool:
        return self.rules != [digest]

    def segment(self, round_number: int) -> Segment:
        return next(segment for segment in self.segments if segment.round == round_number)

    @property
    def open_segment(self) -> Segment | None:
        """The round that was generated and is not yet applied to the tables."""
        return next((s for s in self.segments if s.stage not in (Stage.APPLIED, Stage.INVERTED)), None)

    @property
    def last_listed_apart(self) -> int:
        return self.segment_lists[-1].last if self.segment_lists else 0

    @property
    def warc_bytes(self) -> int:
        return sum(each.warc_bytes for each in self.segment_lists) + sum(each.warc_bytes for each in self.segments)

    @property
    def last_round(self) -> int:
        return self.segments[-1].round if self.segments else 0

    @property
    def next_due(self) -> float | None:
        return self.tables.next_due

    @property
    def statuses(self) -> Counter[str]:
        return self.tables.statuses
