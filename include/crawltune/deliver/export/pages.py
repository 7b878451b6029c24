"""Known URLs with the text of their last good copies, as a stream."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.config import Settings
from crawltune.config.table import FIELD_PREFIX
from crawltune.deliver.export import own_fields
from crawltune.errors import BadInputError
from crawltune.model.parsed import CONTENT_COLUMNS
from crawltune.model.values import Json
from crawltune.policy.changes import changes_since
from crawltune.policy.documents import COLUMNS as DOCUMENT_COLUMNS
from crawltune.policy.due import IS_LIVE, IS_PAGE
from crawltune.storage.archive.texts import POINTERS
from crawltune.storage.catalog.snapshot import Snapshot
from crawltune.storage.schemas import CHANGE, PARSED, WEBPAGE, part_of
from crawltune.support import batches
from crawltune.support.words import iso_time

# fmt: off
FIELDS = (
    "url", "status", "http_status", "title", "text", "encoding", "score", "fetch_time", "next_fetch_time",
    "duplicate_of", "metadata", "error", "redirect_to", "content_type", "language", "truncated", "signature",
    "warc_file", "warc_offset", "canonical", "noindex", "fetch_interval", "change_time", "fields",
)
# fmt: on
DOCUMENT_FIELDS = ("url", "title", "markdown", "fields", "metadata")
_TEXT = pa.string()
CHUNK = pa.schema({"id": _TEXT, "url": _TEXT, "position": pa.int64(), "headings": pa.list_(_TEXT), "text": _TEXT})
CONTENT = ("main_text", "markdown", "structured")
NEAR = "near_duplicate_of"
MARKS = ("rendered", "asset")
ON_DEMAND = (*CONTENT, NEAR, *MARKS)  # they come only if they are named
OBJECTS = ("metadata", "fields", "structured")  # as JSON in a table
_FOR_FILTERS = ("url", "host", "score", "signature", "content_type", "truncated", *POINTERS, *DOCUMENT_COLUMNS)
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
    documents: bool = False
    chunks: bool = False  # of the documents

    def __post_init__(self) -> None:
        object.__setattr__(self, "documents", self.documents or self.chunks)
        if self.documents and self.changed_since is not None and (self.statuses or self.min_score is not None):
            raise BadInputError(
                "Statuses and scores move without a change, so a copy would drift. Leave out --status and --min-score."
            )

    @property
    def own_fields(self) -> list[str]:
        return [name for name in self.fields if name.startswith(FIELD_PREFIX) and name != FIELD_PREFIX]

    @property
    def schema(self) -> pa.Schema:
        change = () if self.changed_since is None else ("change",)
        known = (*(CHUNK.names if self.chunks else ()), *FIELDS, *change)
        if unknown := [name for name in self.fields if name not in known + ON_DEMAND and name not in self.own_fields]:
            choices = ", ".join(known + ON_DEMAND)
            raise BadInputError(f"There is no field {unknown[0]!r}. Choose from {choices}, or your own as fields.NAME.")
        every = {field.name: field for schema in (CHUNK, CHANGE, PARSED, WEBPAGE) for field in schema}
        names = self.fields or (CHUNK.names if self.chunks else DOCUMENT_FIELDS if self.documents else known)
        names = (*names, *change) if self.documents else names  # a loader cannot do without it
        return pa.schema([every.get(name, (name, pa.string())) for name in dict.fromkeys(names)])

    @property
    def _shown(self) -> pc.Expression:
        """What is no live page comes only with a status that says so, and a copy that is excluded only as gone."""
        if self.changed_since is not None and not self.statuses:
            return pc.scalar(True)
        if self.statuses or not self.fields or "status" in self.fields:
            return pc.field("rejected").is_null() | pc.field("signature").is_null()
        return IS_LIVE & (pc.field("sitemap").is_null() if "asset" in self.fields else IS_PAGE)

    def narrowed(self, pages: pa.Table) -> pa.Table:
        for column, values in (("status", self.statuses), ("host", self.hosts)):
            pages = pages.filter(pc.field(column).isin(list(values))) if values else pages
        if self.pattern:
            pages = pages.filter(pc.match_substring_regex(pages["url"], self.pattern))
        if self.min_score is not None:
            pages = pages.filter(pc.field("score") >= self.min_score)
        return pages

    def apply(self, pages: pa.Table) -> pa.Table:
        pages = self.narrowed(pages.filter(self._shown))
        return pages if self.changed_since is None else changes_since(pages, self.changed_since)


def _chosen(snapshot: Snapshot, query: ExportQuery, settings: Settings, has_content: bool) -> Iterator[pa.Table]:
    """The rows of `webpage`."""
    schema = part_of(WEBPAGE, [name for name in WEBPAGE.names if name in (*_FOR_FILTERS, *query.schema.names)])
    read = snapshot.pages.tried if query.documents else snapshot.pages.scan
    pages = read(schema.names, snapshot.pages.buckets_for(query.hosts) or None)
    since = query.changed_since
    if not query.documents and (since is None or not has_content):
        return map(query.apply, pages)
    from crawltune.deliver.export.documents import documents, reselected, revisions

    if since is None:
        return documents(snapshot, settings, map(query.narrowed, pages))
    if query.documents:
        return revisions(snapshot, settings, pages, since, lambda rows: query.narrowed(batches.conform(rows, schema)))
    is_reselected = reselected(snapshot, settings, since)

    def with_reselected(rows: pa.Table) -> pa.Table:
        others = query.narrowed(
            rows.filter(is_reselected(rows)).filter(IS_LIVE & IS_PAGE & (pc.field("change_time") < since))
        )
        return pa.concat_tables([query.apply(rows), others.append_column("change", pa.repeat("changed", len(others)))])

    return map(with_reselected, pages)


def tables(snapshot: Snapshot, query: ExportQuery, settings: Settings, engine: str = "local") -> Iterator[pa.Table]:
    """`engine` finds the near-duplicates."""
    schema = query.schema
    names = schema.names + ["markdown"] * query.chunks
    has_content = not set(CONTENT).isdisjoint(names)
    read = {*names, *(CONTENT_COLUMNS if has_content else ()), *["fields"] * bool(query.own_fields)}
    from_text = [name for name in PARSED.names if name in read and name not in WEBPAGE.names]
    stream = snapshot.texts.join(_chosen(snapshot, query, settings, has_content), from_text)
    if has_content:
        from crawltune.deliver.export.content import with_content

        stream = with_content(snapshot, settings, stream, names)
    if query.own_fields:
        stream = (own_fields.with_columns(rows, list(dict.fromkeys(query.own_fields))) for rows in stream)
    if NEAR in names:
        from crawltune.deliver.export.near_duplicates import near_duplicates

        originals = near_duplicates(snapshot, settings, engine)
        stream = (
            rows.append_column(NEAR, pa.array(map(originals.get, rows["url"].to_pylist()), pa.string()))
            for rows in stream
        )
    if marks := [name for name in MARKS if name in names]:
        stream = (batches.with_columns(rows, **{n: pc.fill_null(rows[n], False) for n in marks}) for rows in stream)
    if query.chunks:
        from crawltune.deliver.export.chunks import in_chunks

        stream = in_chunks(stream, settings.sync.chunk_size, CHUNK)
    return (batches.conform(rows, schema) for rows in stream)


def as_record(row: Json) -> Json:
    """With times in ISO 8601, and JSON as objects."""
    for name, value in row.items():
        if name in OBJECTS:
            row[name] = json.loads(value or "{}")
        elif name.startswith(FIELD_PREFIX):
            row[name] = value and json.loads(value)
        elif name.endswith("_time"):
            row[name] = iso_time(value)
    return row


def as_records(stream: Iterator[pa.Table]) -> Iterator[Json]:
    for table in stream:
        for batch in table.to_batches(_ROWS_AT_ONCE):
            yield from map(as_record, batch.to_pylist())


def records(snapshot: Snapshot, query: ExportQuery | None = None) -> Iterator[Json]:
    return as_records(tables(snapshot, query or ExportQuery(), Settings()))
