"""Runs a crawl, and reads one as Arrow. docs/data.md has an example."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from datetime import UTC, datetime

import pyarrow as pa

from crawltune import batches
from crawltune.crawl import open_crawl
from crawltune.engines.start import start_engine
from crawltune.errors import BadInputError, CrawlError
from crawltune.export import pages as export
from crawltune.model.run import Request
from crawltune.report.progress import LineObserver
from crawltune.seeds.seedlist import SeedList
from crawltune.seeds.stored import StoredSeeds
from crawltune.settings import Settings, load_settings
from crawltune.settings.table import DEFAULT_TOP_N, ENGINES, TUNING_MODES
from crawltune.storage import folder, parquet
from crawltune.storage.files import open_files
from crawltune.storage.recipe import Options, repeat

__all__ = ["BadInputError", "CrawlError", "Results", "crawl", "read"]

Place = str | os.PathLike[str]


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
        snapshot = folder.snapshot(self._files)
        tables = {each.name: each for each in (snapshot.pages, snapshot.hosts, snapshot.links)}
        if name not in tables:
            raise BadInputError(f"There is no table {name!r}. Choose from {', '.join(tables)}.")
        return _reader(tables[name].scan(), tables[name].schema)

    def pages(self, *, fields: Sequence[str] = (), changed_since: datetime | None = None) -> pa.RecordBatchReader:
        """What `crawltune export` writes, text included."""
        if isinstance(fields, str) or not isinstance(changed_since, datetime | None):
            raise BadInputError("fields must be a list of names, and changed_since a datetime.")
        since = changed_since.replace(tzinfo=changed_since.tzinfo or UTC).timestamp() if changed_since else None
        query = export.ExportQuery(fields=fields, changed_since=since)
        return _reader(
            map(export.with_plain_fields, export.tables(folder.snapshot(self._files), query, Settings())), query.schema
        )


def read(directory: Place) -> Results:
    return Results(directory)


def crawl(
    seeds: Place | Sequence[str] | None,
    directory: Place,
    *,
    depth: int | None = None,
    top_n: int = DEFAULT_TOP_N,
    add_days: float = 0.0,
    index: bool = False,
    engine: str = "local",
    tune: str = "continuous",
    config: Place | None = None,
    settings: Mapping[str, object] | None = None,
) -> Results:
    """Does what `crawltune crawl` does. Progress goes to the logger `crawltune`.

    Without `seeds` it repeats the last run, and an argument that is not its default overrides what is stored.
    """
    if engine not in ENGINES or tune not in TUNING_MODES:
        raise BadInputError(f"engine must be one of {', '.join(ENGINES)}, and tune one of {', '.join(TUNING_MODES)}.")
    if top_n < 1 or (depth is not None and depth < 1):
        raise BadInputError("depth and top_n must be at least 1.")
    if not abs(add_days) <= 36_500:
        raise BadInputError("add_days must be a number of days within 100 years.")
    values = load_settings(os.fspath(config) if config else None, settings)
    files = open_files(os.fspath(directory))
    observer = LineObserver(logging.getLogger("crawltune").info)
    options = Options(depth, top_n, index, engine, tune)
    if seeds is None:
        recipe, values = repeat(files, values, observer.say, trust=False)
        options = recipe.options.under(options)
        seed_list: SeedList = StoredSeeds(files, recipe.seeds)
    else:
        seed_list = SeedList(os.fspath(seeds) if isinstance(seeds, os.PathLike) else seeds)
    with (
        closing(start_engine(options.engine, values)) as started,
        open_crawl(files, values, started, observer, seeds=seed_list, tune=options.tune) as opened,
    ):
        result = opened.run_to_end(Request(options.depth, options.top_n, add_days), seed_list, index=options.index)
    if result.failure:
        raise CrawlError(result.failure)
    return Results(directory)
