"""`export --chunks`: the documents in pieces."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.deliver.chunks.cuts import Chunk, chunks_of
from crawltune.support import batches

_NONE: Any = (None,) * len(Chunk._fields)


def in_chunks(pages: Iterator[pa.Table], size: int, schema: pa.Schema) -> Iterator[pa.Table]:
    """Each chunk has its page's columns too. Among changes, a page without any chunk is one row that says `gone`."""
    for rows in filter(len, pages):
        own = batches.conform(
            rows, pa.schema({"url": pa.string(), "markdown": pa.string(), "chunk_cuts": pa.list_(pa.int64())})
        )
        has_changes = "change" in rows.schema.names
        found = [
            (number, *chunk)
            for number, (url, markdown, cuts) in enumerate(batches.rows(own))
            for chunk in chunks_of(url, markdown or "", size, cuts) or [_NONE] * has_changes
        ]
        if found:
            numbers, *columns = zip(*found, strict=True)
            made = {
                name: pa.array(values, schema.field(name).type)
                for name, values in zip(Chunk._fields, columns, strict=True)
                if name != "url"
            }
            chunks = batches.beside(rows.take(list(numbers)), pa.table(made))
            yield (
                batches.with_columns(chunks, change=pc.if_else(pc.is_null(chunks["id"]), "gone", chunks["change"]))
                if has_changes
                else chunks
            )
