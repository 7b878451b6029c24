"""Runs a crawl, and reads one as Arrow. docs/data.md has an example."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from datetime import datetime
from typing import Any

import pyarrow as pa

from crawltune import batches
from crawltune.crawl import Request, open_crawl
from crawltune.errors import BadInputError, CrawlError
from crawltune.files import open_files
from crawltune.jobs.engine import start_engine
from crawltune.jobs.seedlist import SeedList
from crawltune.report import export
from crawltune.report.progress import LineObserver
from crawltune.report.summary import summarize
from crawltune.settings import load_settings
from crawltune.settings.table import DEFAULT_TOP_N, ENGINES, TUNING_MODES
from crawltune.store import folder, parquet
from crawltune.store.schemas import HOST, LINK, WEBPAGE

__all__ = ["BadInputError", "CrawlError", "Results", "crawl", "read"]

Place = str | os.PathLike[str]
_SCHEMAS = {"webpage": WEBPAGE, "host": HOST, "link": LINK}


def _reader(tables: Iterator[pa.Table], schema: pa.Schema) -> pa.RecordBatchReader:
    stored = parquet.stored_schema(schema)
    return batches.reader((parquet.stored(table, schema, stored) for table in tables), stored)


class Results:
    """A crawl folder. Each call streams its last commit; `read_all()` makes a table of the stream."""

    def __init__(self, directory: Place) -> None:
        self._files = open_files(os.fspath(directory))
        folder.require(self._files)

    def table(self, name: str) -> pa.RecordBatchReader:
        """`webpage`, `host` or `link`."""
        if name not in _SCHEMAS:
            raise BadInputError(f"There is no table {name!r}. Choose from {', '.join(_SCHEMAS)}.")
        paths, schema = folder.require(self._files).paths(name), _SCHEMAS[name]
        return _reader((table for path in paths for table in parquet.read(self._files, path, schema)), schema)

    def pages(self, *, fields: Sequence[str] = (), changed_since: datetime | None = None) -> pa.RecordBatchReader:
        """What `crawltune export` writes, text included."""
        if isinstance(fields, str) or not isinstance(changed_since, datetime | None):
            raise BadInputError("fields must be a list of names, and changed_since a datetime.")
        choice = export.Choice(fields=fields, changed_since=changed_since.timestamp() if changed_since else None)
        return _reader(export.tables(self._files, folder.require(self._files), choice), choice.schema)


def read(directory: Place) -> Results:
    return Results(directory)


def crawl(
    seeds: Place | Sequence[str],
    directory: Place,
    *,
    depth: int | None = None,
    top_n: int = DEFAULT_TOP_N,
    add_days: float = 0.0,
    index: bool = False,
    engine: str = "local",
    tune: str = "continuous",
    config: Place | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Results:
    """Does what `crawltune crawl` does. Progress goes to the logger `crawltune`."""
    if engine not in ENGINES or tune not in TUNING_MODES:
        raise BadInputError(f"engine must be one of {', '.join(ENGINES)}, and tune one of {', '.join(TUNING_MODES)}.")
    if top_n < 1 or (depth is not None and depth < 1):
        raise BadInputError("depth and top_n must be at least 1.")
    if not abs(add_days) <= 36_500:
        raise BadInputError("add_days must be a number of days within 100 years.")
    values, files = load_settings(os.fspath(config) if config else None, settings), open_files(os.fspath(directory))
    seed_list = SeedList(os.fspath(seeds) if isinstance(seeds, os.PathLike) else seeds)
    observer = LineObserver(logging.getLogger("crawltune").info)
    with (
        closing(start_engine(engine, values)) as started,
        open_crawl(files, values, started, observer, seeds=seed_list, tune=tune) as opened,
    ):
        opened.run_to_end(Request(depth, top_n, add_days), seed_list)
        if (summary := summarize(files, opened.manifest)).all_failed:
            raise CrawlError(f"Every request of this run failed.\n{summary.text}")
        observer.say(summary.text)
        if index:
            opened.index()
    return Results(directory)
