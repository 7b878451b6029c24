"""Known URLs with the text of their last good copies, as a stream."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from crawltune import batches
from crawltune.errors import BadInputError
from crawltune.files import Files
from crawltune.policy.changes import changes_since
from crawltune.report.words import iso_time
from crawltune.store import parquet
from crawltune.store.manifest import Manifest
from crawltune.store.schemas import CHANGE, PARSED, WEBPAGE, bucket_of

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
_NO_TEXT = "~"  # sorts after every path


@dataclass(frozen=True)
class Choice:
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


def _pages(files: Files, manifest: Manifest, choice: Choice) -> Iterator[pa.Table]:
    columns = [name for name in WEBPAGE.names if name in (*_FOR_FILTERS, *choice.schema.names)]
    buckets = {bucket_of(host, manifest.buckets) for host in choice.hosts}
    for entry in manifest.tables["webpage"]:
        for table in (
            parquet.read(files, entry["path"], WEBPAGE, columns)
            if entry["bucket"] in (buckets or [entry["bucket"]])
            else ()
        ):
            pages = choice.apply(table)
            yield pages.append_column("file", pc.fill_null(pages["text_file"], _NO_TEXT))


def tables(files: Files, manifest: Manifest, choice: Choice) -> Iterator[pa.Table]:
    """In the order in which their text is stored, so that each text file is read once, front to back.

    The sort reads the whole table before the first record, so a slow consumer outlasts any grace period.
    """
    schema = choice.schema
    from_text = pa.schema([field for field in schema if field.name in PARSED.names and field.name not in WEBPAGE.names])
    for table in batches.sort_stream(_pages(files, manifest, choice), ("file", "text_row"), None):
        for path, pages in batches.runs(table, "file"):
            if path == _NO_TEXT or not from_text.names:
                yield batches.conform(pages, schema)
                continue
            for texts in parquet.pick(files, path, from_text, pages["text_row"].to_pylist()):
                own, pages = pages.slice(0, len(texts)), pages.slice(len(texts))
                yield batches.conform(pa.table({n: t[n] for t in (own, texts) for n in t.schema.names}), schema)


def as_record(row: dict[str, Any]) -> dict[str, Any]:
    """With times in ISO 8601, and JSON as objects."""
    for name, value in row.items():
        if name in OBJECTS:
            row[name] = json.loads(value or "{}")
        elif name.endswith("_time"):
            row[name] = iso_time(value)
    return row


def as_records(stream: Iterator[pa.Table]) -> Iterator[dict[str, Any]]:
    for table in stream:
        for batch in table.to_batches(_ROWS_AT_ONCE):
            yield from map(as_record, batch.to_pylist())


def records(files: Files, manifest: Manifest, choice: Choice | None = None) -> Iterator[dict[str, Any]]:
    return as_records(tables(files, manifest, choice or Choice()))
