"""Writes the parse file of one task."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import lru_cache
from itertools import chain
from typing import Any

import pyarrow as pa

from crawltune.engines.contract import Task
from crawltune.engines.params import P, count_output, tables_of
from crawltune.model.failure import FailureKind
from crawltune.model.fetching import Attempt, Outcome
from crawltune.model.files import ParsedFile
from crawltune.model.parsed import ParsedPage
from crawltune.parse.pipeline import Pipeline
from crawltune.stages.parse.circumstances import Circumstances
from crawltune.stages.parse.page_reader import PageReader
from crawltune.storage.archive.warc import Capture
from crawltune.storage.catalog.manifest import segment_folder
from crawltune.storage.records import to_table
from crawltune.urls.domains import Scope
from crawltune.urls.homes import Homes
from crawltune.urls.outlinks import LinkResolver
from crawltune.urls.rules import UrlRules

GROUP_BYTES = 8 << 20  # of text and links, in one row group

Journalled = tuple[Attempt, str, Capture | None]  # with its WARC file and its response


def parsed_folder(round_number: int) -> str:
    return f"{segment_folder(round_number)}/parsed"


@lru_cache(1)
def _resolver(rules: UrlRules, scope: Scope, homes: Homes, _run: float) -> LinkResolver:
    """A worker keeps what it has resolved from one round of a run to the next."""
    return LinkResolver(rules, scope, homes)


def _groups(task: Task[P, Any], reader: PageReader, attempts: Iterable[Journalled], most: int) -> Iterator[pa.Table]:
    rows: list[ParsedPage] = []
    size = 0
    for attempt, path, capture in attempts:
        rows.append(page := reader.read(attempt, path, capture))
        if page.failure_kind == FailureKind.NOTICE:
            task.counters[f"notices_{page.outcome}"] += 1
        is_same = page.same_content or page.outcome == Outcome.NOTMODIFIED
        task.counters["unchanged"] += bool(attempt.outcome == Outcome.SUCCESS and is_same)
        links = len(page.outlinks or ())
        size += 500 + len(page.text or "") + len(page.own_content or page.kept_content or "") + 100 * links
        task.counters["outlinks"] += links
        task.advance(1)
        if size >= most:
            yield to_table(ParsedPage, rows)
            rows = []
            size = 0
    if rows:
        yield to_table(ParsedPage, rows)


def write_rows(
    task: Task[P, Any],
    attempts: Iterable[Journalled],
    found: Circumstances,
    *,
    is_again: bool = False,
    group_bytes: int = GROUP_BYTES,
) -> ParsedFile | None:
    """None if there is no attempt."""
    setup, tables = task.params.setup, tables_of(task)
    resolver = _resolver(setup.rules, found.scope, found.homes, setup.run.started)
    with closing(Pipeline(setup.settings, sandbox_all=task.is_retry, in_worker=True)) as pipeline:
        reader = PageReader(setup.settings, resolver, pipeline, tables, found.troubled, task.warn, is_again=is_again)
        groups = _groups(task, reader, attempts, group_bytes)
        if (first := next(groups, None)) is None:
            return None
        file = tables.texts.write(f"{parsed_folder(setup.round)}/{task.attempt}.parquet", chain([first], groups))
    file.outlinks = task.counters["outlinks"]
    task.counters["input_records"] += file.rows
    return count_output(task, file)
