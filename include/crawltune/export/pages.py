"""Known URLs with the text of their last good copies, as a stream."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from crawltune import batches
from crawltune.errors import BadInputError
from crawltune.model.values import Json
from crawltune.policy.changes import changes_since
from crawltune.storage.schemas import CHANGE, PARSED, WEBPAGE
from crawltune.storage.snapshot import Snapshot
from crawltune.words import iso_time

# fmt: off
FIELDS = (
    "url", "status", "http_status", "title", "text", "encoding", "score", "fetch_time", "next_fetch_time",
    "duplicate_of", "metadata", "error", "redirect_to", "content_type", "language", "truncated", "signature",
    "warc_file", "warc_offset", "canonical", "noindex", "fetch_interval", "change_time", "fields",
)
# fmt: on
OBJECTS = ("metadata", "fields")  # stored as JSON
_FOR_FILTERS = ("url", "host", "status", "score", "change_time", "first_copy_time", "text_file", "text_row")
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class ExportQuery:
    """Which URLs, and which of their fields. What is empty chooses all."""

    statuses: Sequence[str] = ()
    hosts: Sequence[str] = ()
    pattern: str | None = None
    min_score: float | None = None
    changed_since: float | None = None
    fields: Sequence[str] = ()

    @property
    def schema(self) -> pa.Schema:
        known = (*FIELDS, *(() if self.changed_since is None else ("change",)))
        if unknown := [name for name in self.fields if name not in known]:
            raise BadInputError(f"There is no field {unknown[0]!r}. Choose from {', '.join(known)}.")
        every = {field.name: field for schema in (CHANGE, PARSED, WEBPAGE) for field in schema}
        return pa.schema([every[name] for name in dict.fromkeys(self.fields or known)])

    def apply(self, pages: pa.Table) -> pa.Table:
        for column, values in (("status", self.statuses), ("host", self.hosts)):
            pages = pages.filter(pc.field(column).isin(list(values))) if values else pages
        if self.pattern:
            pages = pages.filter(pc.match_substring_regex(pages["url"], self.pattern))
        if self.min_score is not None:
            pages = pages.filter(pc.field("score") >= self.min_score)
        return pages if self.changed_since is None else changes_since(pages, self.changed_since)


def tables(snapshot: Snapshot, query: ExportQuery) -> Iterator[pa.Table]:
    schema = query.schema
    columns = [name for name in WEBPAGE.names if name in (*_FOR_FILTERS, *schema.names)]
    pages = snapshot.pages.scan(columns, snapshot.pages.buckets_for(query.hosts) or None)
    from_text = [name for name in schema.names if name in PARSED.names and name not in WEBPAGE.names]
    return (batches.conform(rows, schema) for rows in snapshot.texts.join(map(query.apply, pages), from_text))


def as_record(row: Json) -> Json:
    """With times in ISO 8601, and JSON as objects."""
    for name, value in row.items():
        if name in OBJECTS:
            row[name] = json.loads(value or "{}")
        elif name.endswith("_time"):
            row[name] = iso_time(value)
    return row


def as_records(stream: Iterator[pa.Table]) -> Iterator[Json]:
    for table in stream:
        for batch in table.to_batches(_ROWS_AT_ONCE):
            yield from map(as_record, batch.to_pylist())


def records(snapshot: Snapshot, query: ExportQuery | None = None) -> Iterator[Json]:
    return as_records(tables(snapshot, query or ExportQuery()))
