"""Runs a crawl, and reads one as Arrow. docs/python.md has examples."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from datetime import UTC, datetime
from numbers import Real
from types import UnionType

import pyarrow as pa

from crawltune.config import Settings, load_settings
from crawltune.config.resolver import Given, asked_for, for_reading, resolve
from crawltune.config.table import ENGINES, SCOPE_PARAMS, TUNING_MODES
from crawltune.crawl import open_crawl
from crawltune.deliver.changes import ChangeQuery, change_records
from crawltune.deliver.export import pages as export
from crawltune.deliver.export.own_fields import typed, typed_schema
from crawltune.deliver.notices.ending import with_notice
from crawltune.engines.start import start_engine
from crawltune.errors import BadInputError, CrawlError
from crawltune.model.page import Status
from crawltune.model.run import RunResult
from crawltune.model.values import Json
from crawltune.report.failures import Failure, Failures
from crawltune.report.progress import LineObserver
from crawltune.seeds.seedlist import SeedList
from crawltune.seeds.stored import StoredSeeds
from crawltune.storage import parquet
from crawltune.storage.catalog import folder
from crawltune.storage.fs import Files, open_files
from crawltune.storage.history.run_log import RunLog
from crawltune.support import batches
from crawltune.urls.normalize import host_named

__all__ = ["BadInputError", "CrawlError", "Results", "crawl", "read"]

Place = str | os.PathLike[str]


def _reader(tables: Iterator[pa.Table], schema: pa.Schema) -> pa.RecordBatchReader:
    stored = parquet.stored_schema(schema)
    return batches.reader((parquet.stored(table, schema, stored) for table in tables), stored)


def _listed(given: str | Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _require(name: str, value: object, kind: type | UnionType, words: str) -> None:
    if not isinstance(value, kind):
        raise BadInputError(f"{name} must be {words}, not {type(value).__name__}.")


def _seconds(moment: datetime | None) -> float | None:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else None


def _files(directory: Place) -> Files:
    _require("directory", directory, str | os.PathLike, "a path or a URL")
    return open_files(os.fspath(directory))


class Results:
    """A crawl folder. Each call streams its last commit; `read_all()` makes a table of the stream."""

    def __init__(self, directory: Place) -> None:
        self._files = _files(directory)
        folder.require(self._files)

    def table(self, name: str) -> pa.RecordBatchReader:
        """`webpage`, `host` or `link`."""
        snapshot = folder.snapshot(self._files)
        tables = {each.name: each for each in (snapshot.pages, snapshot.hosts, snapshot.links)}
        if name not in tables:
            raise BadInputError(f"There is no table {name!r}. Choose from {', '.join(tables)}.")
        return _reader(tables[name].scan(), tables[name].schema)

    def pages(
        self,
        *,
        fields: Sequence[str] = (),
        status: str | Sequence[str] = (),
        host: str | Sequence[str] = (),
        match: str | None = None,
        min_score: float | None = None,
        changed_since: datetime | None = None,
        documents: bool = False,
        chunks: bool = False,
    ) -> pa.RecordBatchReader:
        """What `crawltune export` writes, text included."""
        if isinstance(fields, str) or not isinstance(changed_since, datetime | None):
            raise BadInputError("fields must be a list of names, and changed_since a datetime.")
        _require("min_score", min_score, Real | None, "a number")
        _require("match", match, str | None, "text")
        if unknown := set(_listed(status)) - set(Status):
            raise BadInputError(f"There is no status {min(unknown)!r}. Choose from {', '.join(Status)}.")
        if match and (fault := batches.pattern_fault(match)):
            raise BadInputError(f"match: {fault}")
        hosts = [*map(host_named, _listed(host))]
        query = export.ExportQuery(
            _listed(status), hosts, match, min_score, _seconds(changed_since), fields, documents, chunks
        )
        snapshot = folder.snapshot(self._files)
        schema = typed_schema(snapshot, query.schema)
        tables = export.tables(snapshot, query, for_reading(self._files, Settings()))
        return _reader((typed(rows, schema) for rows in tables), schema)

    def changes(
        self,
        *,
        run: int | None = None,
        since: datetime | None = None,
        fields_only: bool = False,
        documents: bool = False,
    ) -> Iterator[Json]:
        """A record for each line of `crawltune changes --json`."""
        _require("run", run, int | None, "a whole number")
        _require("since", since, datetime | None, "a datetime")
        query = ChangeQuery(run, _seconds(since), fields_only, documents)
        return change_records(folder.snapshot(self._files), for_reading(self._files, Settings()), query)

    def failures(self) -> Iterator[Failure]:
        """A record for each line of `crawltune failures --json`."""
        return Failures(folder.snapshot(self._files)).listed()


def read(directory: Place) -> Results:
    return Results(directory)


def crawl(
    seeds: Place | Sequence[str] | None,
    directory: Place,
    *,
    depth: int | None = None,
    rounds: int | None = None,
    top_n: int | None = None,
    revisit: int | None = None,
    scope: str | None = None,
    include: str | Sequence[str] | None = None,
    exclude: str | Sequence[str] | None = None,
    max_pages: int | None = None,
    render: str | None = None,
    assets: bool | None = None,
    check_links: bool | None = None,
    add_days: float = 0.0,
    refetch: bool = False,
    refetch_matching: str | None = None,
    index: bool | None = None,
    engine: str | None = None,
    tune: str | None = None,
    config: Place | None = None,
    settings: Mapping[str, object] | None = None,
    unset: str | Sequence[str] = (),
    trust: bool = False,
) -> Results:
    """Does what `crawltune crawl` does. Progress goes to the logger `crawltune`.

    What is None, the seeds included, stays as the crawl has stored it. In `settings`, an object may stand for the
    name of a plug-in.
    """
    if engine not in (None, *ENGINES) or tune not in (None, *TUNING_MODES):
        raise BadInputError(f"engine must be one of {', '.join(ENGINES)}, and tune one of {', '.join(TUNING_MODES)}.")
    if any(count is not None and not (isinstance(count, int) and count >= 1) for count in (depth, rounds, top_n)):
        raise BadInputError("depth, rounds and top_n must be whole numbers, and at least 1.")
    if revisit is not None and not (isinstance(revisit, int) and revisit >= 0):
        raise BadInputError("revisit must be a whole number, and at least 0.")
    _require("settings", settings, Mapping | None, "a dict")
    _require("add_days", add_days, Real, "a number")
    for seed in seeds if isinstance(seeds, list | tuple) else ():
        _require("A seed", seed, str, "text")
    asked = asked_for(add_days, refetch, refetch_matching)
    flags = {
        "scope": scope,
        "include": include,
        "exclude": exclude,
        "max_pages": max_pages,
        "render": render,
        "assets": assets,
        "check_links": check_links,
    }
    named = {SCOPE_PARAMS[name]: value for name, value in flags.items() if value is not None}
    options = {"depth": depth, "rounds": rounds, "top_n": top_n, "index": index, "engine": engine, "tune": tune}
    options["revisit"] = revisit
    given = Given(
        load_settings(os.fspath(config) if config else None, {**(settings or {}), **named}).given,
        {name: value for name, value in options.items() if value is not None},
        _listed(unset),
        trust,
    )
    resolved = resolve(_files(directory), given)
    resolved.check(asked)
    source = os.fspath(seeds) if isinstance(seeds, os.PathLike) else seeds
    observer = LineObserver(logging.getLogger("crawltune").info)
    resolved.tell(observer.say)
    files, values = resolved.files, resolved.settings

    def run(log: RunLog) -> RunResult:
        seed_list = StoredSeeds(files, resolved.stored) if source is None else SeedList(source)
        with (
            closing(start_engine(resolved.options.engine, values)) as started,
            open_crawl(files, values, started, observer, seeds=seed_list, tune=resolved.options.tune) as opened,
        ):
            return opened.run_to_end(resolved, seed_list, asked, log)

    with_notice(files, values, observer.say, run)
    return Results(directory)
