"""What a notice tells, gathered from the runs that its reader has not heard of."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress

from msgspec import Struct

from crawltune.config import Settings
from crawltune.deliver.changes import ChangeQuery, change_records
from crawltune.errors import BadInputError
from crawltune.model.values import Json
from crawltune.storage.catalog.snapshot import Snapshot
from crawltune.storage.history.run_notes import read_note

LISTED = 100  # changes
_DIFF = 2000  # characters
KINDS = ("changed", "gone", "new")


class Trouble(Struct):
    """A run's failure, or a host's outage."""

    run: int | None
    time: str
    reason: str
    host: str | None = None
    since: str | None = None

    @property
    def event(self) -> str:
        return "outage" if self.host else "failure"


class Notice(Struct):
    crawl: str
    runs: list[int] = []
    counts: dict[str, int] = {}
    changes: list[Json] = []  # the first, as `changes --json` has them
    failures: list[Trouble] = []
    outages: list[Trouble] = []

    @property
    def events(self) -> list[str]:
        found = {"change": self.changes, "outage": self.outages, "failure": self.failures}
        return [name for name, some in found.items() if some]


def _changes(snapshot: Snapshot, run: int, fields_only: bool) -> Iterator[Json]:
    """None of a first crawl, nor of an interrupted run, whose successor tells them."""
    note = read_note(snapshot.files, run)
    is_first = note.changes.keys() == {"new"} and note.changes["new"] >= note.pages
    with suppress(BadInputError):  # storage.keep.runs has deleted them
        if note.changes and not is_first:
            yield from change_records(snapshot, Settings(), ChangeQuery(run, fields_only=fields_only))


def gathered(
    crawl: str, snapshot: Snapshot | None, runs: range, troubles: list[Trouble], events: Collection[str]
) -> Notice:
    counts = Counter[str]()
    listed: dict[str, list[Json]] = {kind: [] for kind in KINDS}
    told = {each.run for each in troubles if each.run}
    for run in runs if "change" in events or "fields" in events else ():
        for change in _changes(snapshot, run, "change" not in events) if snapshot else ():
            counts[kind := change["change"]] += 1
            told.add(run)
            if len(listed[kind]) < LISTED:
                listed[kind].append(change | {"diff": change["diff"][:_DIFF], "run": run})

    def rank(change: Json) -> tuple[bool, bool]:
        """On a wiki, most changes are those of histories and special pages."""
        page = snapshot and snapshot.pages.get(change["url"])
        return not change["fields"], bool(page and (page.noindex or page.duplicate_of or page.canonical))

    changes = sorted((each for kind in KINDS for each in listed[kind]), key=rank)[:LISTED]
    outages = {each.host: each for each in troubles if each.host}  # of each host, the latest
    failures = [each for each in troubles if not each.host]
    return Notice(crawl, sorted(told), {kind: counts[kind] for kind in KINDS}, changes, failures, [*outages.values()])
