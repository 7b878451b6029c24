"""Every known URL with the text of its last good copy, as a stream."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from crawltune import batches
from crawltune.files import Files
from crawltune.policy.changes import changes_since
from crawltune.report.words import iso_time
from crawltune.store import parquet
from crawltune.store.manifest import Manifest
from crawltune.store.schemas import PARSED, WEBPAGE

# fmt: off
FIELDS = (
    "url", "status", "http_status", "title", "text", "encoding", "score", "fetch_time", "next_fetch_time",
    "duplicate_of", "metadata", "error", "redirect_to", "content_type", "language", "truncated", "signature",
    "warc_file", "warc_offset", "canonical", "noindex", "fetch_interval", "change_time",
)
# fmt: on
_FROM_TEXT = pa.schema([PARSED.field(name) for name in FIELDS if name not in WEBPAGE.names])
_FROM_TABLE = [*(name for name in FIELDS if name in WEBPAGE.names), "text_file", "text_row", "first_copy_time"]
_ROWS_AT_ONCE = 4096


def _record(page: dict[str, Any], text: dict[str, Any]) -> dict[str, Any]:
    merged = page | text
    record = {name: merged.get(name) for name in FIELDS}
    record["metadata"] = json.loads(page["metadata"] or "{}")
    record |= {name: iso_time(page[name]) for name in FIELDS if name.endswith("_time")}
    return record | ({"change": page["change"]} if "change" in page else {})


def _pages(files: Files, manifest: Manifest, changed_since: float | None) -> Iterator[pa.Table]:
    for path in manifest.paths("webpage"):
        for whole in parquet.read(files, path, WEBPAGE, _FROM_TABLE):
            table = whole if changed_since is None else changes_since(whole, changed_since)
            # URLs without a copy come last.
            yield table.append_column("file", pc.fill_null(table["text_file"], "~"))


def records(files: Files, manifest: Manifest, changed_since: float | None = None) -> Iterator[dict[str, Any]]:
    """In the order in which their text is stored, so that each text file is read once, front to back.

    The sort reads the whole table before the first record, so a slow consumer outlasts any grace period.
    """
    for table in batches.sort_stream(_pages(files, manifest, changed_since), ("file", "text_row"), None):
        for path, pages in batches.runs(table, "file"):
            rows = (row for batch in pages.to_batches(_ROWS_AT_ONCE) for row in batch.to_pylist())
            if path == "~":
                yield from (_record(page, {}) for page in rows)
                continue
            groups = parquet.pick(files, path, _FROM_TEXT, pages["text_row"].to_pylist())
            texts = (row for group in groups for row in group.to_pylist())
            yield from (_record(page, text) for page, text in zip(rows, texts, strict=True))
