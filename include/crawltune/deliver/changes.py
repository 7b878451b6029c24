"""The changes that a user asks for, as records."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.config import Settings
from crawltune.errors import BadInputError
from crawltune.model.values import Json
from crawltune.storage.catalog.snapshot import Snapshot
from crawltune.storage.history.changes import changes_from, read_changes, runs_since
from crawltune.support.words import iso_time


@dataclass(frozen=True)
class ChangeQuery:
    run: int | None = None  # without this and `since`, the last
    since: float | None = None
    fields_only: bool = False
    documents: bool = False

    def __post_init__(self) -> None:
        if self.run is not None and self.since is not None:
            raise BadInputError("Give either a run or a time, not both.")

    def runs(self, snapshot: Snapshot) -> range:
        if self.since is not None:
            return runs_since(snapshot, self.since)
        number = self.run or (snapshot.manifest.run.number if snapshot.manifest.run else 0)
        return range(number, number + 1)


def _of_documents(snapshot: Snapshot, settings: Settings, tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """By what the pages are today. One that is gone counts unless it was barred before."""
    from crawltune.deliver.content import Contents
    from crawltune.policy.documents import is_document

    def counts(url: str) -> bool:
        if not (page := snapshot.pages.get(url)) or page.noindex or page.duplicate_of:
            return False
        return not (is_document(page) and contents.repeats_canonical(page))

    with closing(Contents(snapshot, settings, sandboxed=True)) as contents:
        yield from (rows.filter(pa.array(map(counts, rows["url"].to_pylist()), pa.bool_())) for rows in tables)


def change_records(snapshot: Snapshot, settings: Settings, query: ChangeQuery) -> Iterator[Json]:
    """Raises BadInputError at once for a run that was not kept."""
    if query.since is None:
        tables: Iterator[pa.Table] = (rows.drop_columns("time") for rows in read_changes(snapshot, query.run))
    else:
        tables = changes_from(snapshot, query.runs(snapshot), query.since)
    if query.fields_only:
        tables = (rows.filter(pc.field("fields") != "{}") for rows in tables)
    if query.documents:
        tables = _of_documents(snapshot, settings, tables)

    def record(row: Json) -> Json:
        time = {"time": iso_time(row["time"])} if "time" in row else {}
        return row | {"diff": "" if query.fields_only else row["diff"], "fields": json.loads(row["fields"]), **time}

    return (record(row) for rows in tables for row in rows.to_pylist())
