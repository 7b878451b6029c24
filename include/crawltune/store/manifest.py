"""The manifest: all that makes up a crawl at one commit."""

from __future__ import annotations

import json
from collections import Counter
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

FORMAT = 1
TABLES = ("webpage", "host", "link")

FileEntry = dict[str, Any]  # at least path, rows and bytes; a table's files have their bucket too


class Stage(StrEnum):
    """The last stage that a segment has been through."""

    GENERATED = "generated"
    FETCHED = "fetched"
    PARSED = "parsed"
    APPLIED = "applied"
    INVERTED = "inverted"


@dataclass
class Segment:
    """The files of one round."""

    round: int
    run: int
    stage: str
    urls: int
    lists: list[FileEntry]
    fetched: list[FileEntry] = field(default_factory=list)  # a WARC file each, with the path of its index
    hosts: list[FileEntry] = field(default_factory=list)
    parsed: list[FileEntry] = field(default_factory=list)
    outcomes: dict[str, int] = field(default_factory=dict)
    reparsed: list[FileEntry] = field(default_factory=list)  # from `parse -force`, and waiting for updatedb
    earlier_parsed: list[FileEntry] = field(default_factory=list)  # replaced by those, until they are pruned

    @property
    def folder(self) -> str:
        return segment_folder(self.round)

    @property
    def shape_path(self) -> str:
        """A summary of the round's hosts, from which the fetch's time is predicted."""
        return f"{self.folder}/shape.json"

    @property
    def live_folder(self) -> str:
        """Where running fetch tasks tell how far they are."""
        return f"{self.folder}/live"


def segment_folder(round_number: int) -> str:
    return f"segments/{round_number:06d}"


@dataclass
class Run:
    """One `crawl` command or one chain of DAG runs, however often it is interrupted."""

    number: int
    name: str
    started: float
    add_days: float
    depth: int | None
    top_n: int
    rounds_done: int = 0
    finished: bool = False
    refetch: str | None = None  # a pattern for URLs that count as due
    interval: list[float] | None = None  # the start and end of a scheduled run's data interval
    limits: dict[str, Any] = field(default_factory=dict)  # the settings that explain its waits
    changes_from: float | None = None  # when an earlier run began the same interval

    @property
    def clock(self) -> float:
        """What was due by this time is fetched."""
        return self.interval[1] if self.interval else self.started + self.add_days * 86_400

    @property
    def due_from(self) -> float:
        """When the URLs that it injects or finds count as due."""
        return min(self.started, self.interval[0] if self.interval else self.clock)

    @property
    def has_depth_left(self) -> bool:
        return self.depth is None or self.rounds_done < self.depth


@dataclass
class Manifest:
    id: str
    buckets: int
    format: int = FORMAT
    version: int = 0
    time: float = 0.0
    run: Run | None = None
    tables: dict[str, list[FileEntry]] = field(default_factory=lambda: {name: [] for name in TABLES})
    segments: list[Segment] = field(default_factory=list)
    retired: dict[str, float] = field(default_factory=dict)  # superseded files, and since when
    rules: list[str] = field(default_factory=list)  # a digest of each set of URL rules that has admitted URLs
    indexes: dict[str, dict[str, Any]] = field(default_factory=dict)  # by target: what it has been sent

    def encode(self) -> bytes:
        return json.dumps(asdict(self), separators=(",", ":")).encode()

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Manifest:
        run = data["run"] and Run(**data["run"])
        return cls(**{**data, "run": run, "segments": [Segment(**each) for each in data["segments"]]})

    def paths(self, table: str) -> list[str]:
        return [entry["path"] for entry in self.tables[table]]

    def by_bucket(self, table: str) -> dict[str, str]:
        """Each bucket's file. The keys are text, as JSON needs them."""
        return {str(entry["bucket"]): entry["path"] for entry in self.tables[table]}

    def replace(self, outputs: list[FileEntry]) -> None:
        """Put each file in the place of its table's file for that bucket, and carry the others forward."""
        for name in TABLES:
            new = [{k: v for k, v in entry.items() if k != "table"} for entry in outputs if entry.get("table") == name]
            merged = {entry["bucket"]: entry for entry in self.tables[name] + new}
            self.tables[name] = [merged[bucket] for bucket in sorted(merged)]

    def note_rules(self, digest: str) -> None:
        self.rules = sorted({*self.rules, digest})

    def segment(self, round_number: int) -> Segment:
        return next(segment for segment in self.segments if segment.round == round_number)

    @property
    def open_segment(self) -> Segment | None:
        """The round that was generated and is not yet applied to the tables."""
        return next((s for s in self.segments if s.stage not in (Stage.APPLIED, Stage.INVERTED)), None)

    @property
    def last_round(self) -> int:
        return self.segments[-1].round if self.segments else 0

    @property
    def next_due(self) -> float | None:
        return min((entry["due"] for entry in self.tables["webpage"]), default=None)

    @property
    def statuses(self) -> Counter[str]:
        return sum((Counter(entry["statuses"]) for entry in self.tables["webpage"]), Counter())
