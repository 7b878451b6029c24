"""The columns of an export that are made on demand: main text, Markdown and structured data."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pyarrow as pa

from crawltune.config import Settings
from crawltune.deliver.content import Contents, copies_in
from crawltune.engines.local import usable_cores
from crawltune.model.document import Content, Wanted
from crawltune.storage.catalog.snapshot import Snapshot
from crawltune.support import batches

_PAGES_AT_ONCE = 256


def _row(content: Content) -> tuple[str | None, str | None, str | None]:
    structured = json.dumps(content.structured) if content.structured else None
    return content.main_text or content.text, content.markdown or content.text, structured


def with_content(
    snapshot: Snapshot, settings: Settings, tables: Iterator[pa.Table], names: Sequence[str]
) -> Iterator[pa.Table]:
    """Each thread hands its pages to a process of its own, so all cores work and no page can stop the export."""
    wanted = Wanted("markdown" in names, "structured" in names)
    workers = settings.engines.local_workers or usable_cores()
    with ThreadPoolExecutor(workers) as threads, closing(Contents(snapshot, settings, sandboxed=True)) as contents:
        for table in tables:
            if table["warc_file"].null_count == len(table):  # URLs without a copy come together, and may be most
                yield table
                continue
            for start in range(0, len(table), _PAGES_AT_ONCE):
                rows = table.slice(start, _PAGES_AT_ONCE)
                found = threads.map(lambda pair: contents.of(pair[0], pair[1], wanted), copies_in(rows))
                columns = zip(*map(_row, found), strict=True)
                made = [pa.array(column, pa.string()) for column in columns]
                yield batches.beside(rows, pa.table(made, ["main_text", "markdown", "structured"]))
