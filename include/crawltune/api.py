"""Runs a crawl, and reads one as Arrow. docs/python.md has an example."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from datetime import UTC, datetime

import pyarrow as pa

from crawltune.config import Settings, load_settings
from crawltune.config.resolver import Asked, Given, for_reading, resolve
from crawltune.config.table import ENGINES, TUNING_MODES
from crawltune.crawl import open_crawl
from crawltune.deliver.export import pages as export
from crawltune.engines.start import start_engine
from crawltune.errors import BadInputError, CrawlError
from crawltune.report.progress import LineObserver
from crawltune.seeds.seedlist import SeedList
from crawltune.seeds.stored import StoredSeeds
from crawltune.storage import parquet
from crawltune.storage.catalog import folder
from crawltune.storage.fs import open_files
from crawltune.support import batches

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
        tables = export.tables(folder.snapshot(self._files), query, for_reading(self._files, Settings()))
        return _reader(map(export.with_plain_fields, tables), query.schema)


def read(directory: Place) -> Results:
    return Results(directory)


def crawl(
    seeds: Place | Sequence[str] | None,
    directory: Place,
    *,
    depth: int | None = None,
    rounds: int | None = None,
    top_n: int | None = None,
    add_days: float = 0.0,
    index: bool | None = None,
    engine: str | None = None,
    tune: str | None = None,
    config: Place | None = None,
    settings: Mapping[str, object] | None = None,
    unset: Sequence[str] = (),
    trust: bool = False,
) -> Results:
    """Does what `crawltune crawl` does. Progress goes to the logger `crawltune`.

    What is None, the seeds included, stays as the crawl has stored it.
    """
    if engine not in (None, *ENGINES) or tune not in (None, *TUNING_MODES):
        raise BadInputError(f"engine must be one of {', '.join(ENGINES)}, and tune one of {', '.join(TUNING_MODES)}.")
    if any(count is not None and count < 1 for count in (depth, rounds, top_n)):
        raise BadInputError("depth, rounds and top_n must be at least 1.")
    if not abs(add_days) <= 36_500:
        raise BadInputError("add_days must be a number of days within 100 years.")
    options = {"depth": depth, "rounds": rounds, "top_n": top_n, "index": index, "engine": engine, "tune": tune}
    given = Given(
        load_settings(os.fspath(config) if config else None, settings).given,
        {name: value for name, value in options.items() if value is not None},
        [unset] if isinstance(unset, str) else unset,
        trust,
    )
    resolved = resolve(open_files(os.fspath(directory)), given)
    source = os.fspath(seeds) if isinstance(seeds, os.PathLike) else seeds
    seed_list = StoredSeeds(resolved.files, resolved.stored) if source is None else SeedList(source)
    observer = LineObserver(logging.getLogger("crawltune").info)
    resolved.tell(observer.say)
    files, values = resolved.files, resolved.settings
    with (
        closing(start_engine(resolved.options.engine, values)) as started,
        open_crawl(files, values, started, observer, seeds=seed_list, tune=resolved.options.tune) as opened,
    ):
        result = opened.run_to_end(resolved, seed_list, Asked(add_days))
    if result.failure:
        raise CrawlError(result.failure)
    return Results(directory)
