"""The columns of an export that are made on demand: main text, Markdown and structured data."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import pyarrow as pa

from crawltune.config import Settings
from crawltune.deliver.content import Contents
from crawltune.engines.local import usable_cores
from crawltune.model.page import Page
from crawltune.parse.document import MainContent, Wanted
from crawltune.storage.catalog.snapshot import Snapshot
from crawltune.storage.records import to_records
from crawltune.support import batches

_PAGES_AT_ONCE = 256


def _row(content: MainContent, text: str | None) -> tuple[str | None, str | None, str | None]:
    main_text = "\n".join(content.lines) or text
    return main_text, content.markdown or (main_text and main_text.replace("<", "&lt;")), content.structured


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
                found = threads.map(partial(contents.of, wanted=wanted), to_records(Page, rows))
                columns = zip(*map(_row, found, rows["text"].to_pylist()), strict=True)
                made = [pa.array(column, pa.string()) for column in columns]
                yield batches.beside(rows, pa.table(made, ["main_text", "markdown", "structured"]))
