"""The `check` table's jobs. FindChecks fills it from the live pages; UpdateChecks merges a round's answers into it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from crawltune.engines.context import Context
from crawltune.engines.contract import Job, Shuffle, Task
from crawltune.engines.params import Params, count_output, tables_of
from crawltune.model.check import Check
from crawltune.model.fetching import Attempt
from crawltune.model.files import DataFile, TableFiles, WarcFile
from crawltune.model.host import Host
from crawltune.policy import checks, due
from crawltune.policy.schedule import Schedule
from crawltune.storage import parquet
from crawltune.storage.archive.texts import TEXT_PLACE
from crawltune.storage.catalog.manifest import Segment, Stage
from crawltune.storage.catalog.removals import without_removed
from crawltune.storage.records import to_records, to_table
from crawltune.storage.schemas import CHECK, FETCHED, HOST, WEBPAGE, buckets_of, part_of, url_buckets
from crawltune.storage.tables.buckets import Bucket
from crawltune.support import batches
from crawltune.urls.normalize import RejectedError

# An update is an answer, which has an `outcome`, or else a link to `url`.
_UPDATE = pa.schema([("bucket", pa.int32()), *CHECK])
_PAGE = ("url", "run", "status", "rejected", "sitemap", "redirect_to", "error", "http_status", *TEXT_PLACE)
_ASKED = part_of(WEBPAGE, ("url", "run", "rejected"))
_LINKS = ("outlinks", "assets", "other_links")


class _Params(Params):
    visited: list[DataFile] = []  # the hosts, as the round's fetch left them
    is_first: bool = False  # in this run, so the table is an earlier run's


_Task = Task[_Params, TableFiles]


def _updates(task: _Task, rows: pa.Table) -> pa.Table:
    rows = without_removed(rows, task.params.setup.rules.removed)
    buckets = url_buckets(rows["url"].combine_chunks(), task.params.setup.buckets)
    return batches.conform(rows.append_column("bucket", buckets), _UPDATE)


def _was_asked(task: _Task) -> pc.Expression:
    """As a page, whose row then tells whether links to it work."""
    return (pc.field("run") == task.params.setup.run.number) & pc.field("rejected").is_null()


def _targets(task: _Task, pages: pa.Table) -> Iterator[Check]:
    """Where the run's pages redirect, whether or not the crawl went there."""
    for row in pages.filter(_was_asked(task) & pc.field("redirect_to").is_valid()).to_pylist():
        if checks.is_open_ended(row["error"]):
            with suppress(RejectedError):
                yield checks.led_to(checks.redirect_target(row["url"], row["redirect_to"]), [row["url"]])


def _find(task: _Task, splits: list[Bucket]) -> Iterator[pa.Table]:
    tables = tables_of(task)
    for pages in tables.pages.tried(_PAGE, [split.bucket for split in splits]):
        task.counters["input_records"] += len(pages)
        yield _updates(task, to_table(Check, list(_targets(task, pages))))
        live = pages.filter(due.IS_LIVE & pc.field("sitemap").is_null()).select(TEXT_PLACE)
        for rows in tables.texts.join([live], [*_LINKS, "acting_links"], task.scratch):
            urls = pa.concat_arrays([rows[name].combine_chunks().flatten() for name in _LINKS]).unique()
            is_acting = pc.is_in(urls, rows["acting_links"].combine_chunks().flatten())
            yield _updates(task, pa.table({"url": urls, "error": pc.if_else(is_acting, checks.WOULD_ACT, None)}))


def _read_answers(task: _Task, splits: list[WarcFile]) -> Iterator[pa.Table]:
    table = tables_of(task).checks
    for index in (rows for split in splits for rows in parquet.read(task.files, split.index, FETCHED)):
        task.counters["input_records"] += len(index)
        found = []
        for attempt in to_records(Attempt, index):
            via = check.via.split() if attempt.location and (check := table.get(attempt.url)) else []
            found.append(answer := checks.answer_of(attempt, via))
            if answer.redirect_to:
                found.append(checks.led_to(answer.redirect_to, [*via, attempt.url]))
        yield _updates(task, to_table(Check, found))


def _visited(task: _Task, bucket: int) -> dict[str, Host]:
    tables = (rows for file in task.params.visited for rows in parquet.read(task.files, file.path, HOST))
    count = task.params.setup.buckets
    own = (rows.filter(pc.equal(buckets_of(rows["host"].combine_chunks(), count), bucket)) for rows in tables)
    return {host.host: host for rows in own for host in to_records(Host, rows)}


def _merged(task: _Task, bucket: int, updates: Iterator[pa.Table], hosts: dict[str, Host]) -> Iterator[pa.Table]:
    tables = tables_of(task)
    schedule = Schedule.from_settings(task.params.setup.settings)
    stored = () if task.params.is_first else tables.checks.scan(None, [bucket])
    streams = [(updates, _UPDATE), (stored, CHECK), (tables.pages.tried(_ASKED.names, [bucket]), _ASKED)]
    for new, old, pages in batches.align_all(streams, "url"):
        is_no_page = ~pc.field("url").isin(pages.filter(_was_asked(task))["url"].combine_chunks())
        new, old = new.filter(is_no_page), old.filter(is_no_page)
        is_touched = pc.field("url").isin(new["url"].combine_chunks())
        rows = {check.url: check for check in to_records(Check, old.filter(is_touched))}
        is_answer = pc.field("outcome").is_valid()
        for answer in to_records(Check, new.filter(is_answer).sort_by("time")):
            if check := rows.get(answer.url):
                rows[answer.url] = checks.after_answer(check, answer, hosts[check.host], schedule)
        links = to_records(Check, new.filter(~is_answer))
        for link in sorted(links, key=lambda each: (len(each.via), each.via)):  # alike on every engine
            rows[link.url] = checks.after_link(rows.get(link.url), link)
        yield pa.concat_tables([old.filter(~is_touched), to_table(Check, list(rows.values()))]).sort_by("url")


def _merge(task: _Task, bucket: int, updates: Iterator[pa.Table]) -> None:
    tables = tables_of(task)
    hosts = _visited(task, bucket)

    def visited(stored: Host) -> Host:
        """An inject may have marked the host after the fetch read it."""
        return replace(hosts[stored.host], seed=stored.seed, in_scope=stored.in_scope)

    file = count_output(task, tables.checks.write(bucket, _merged(task, bucket, updates, hosts), task.attempt))
    of_hosts = [tables.hosts.apply(bucket, hosts, visited, task.attempt)] if hosts else []
    task.outputs.append(TableFiles(host=of_hosts, check=[file]))


_BY_BUCKET = Shuffle(_UPDATE, "bucket", ("url",), _merge)
FIND_CHECKS = Job("FindChecks", _find, _BY_BUCKET)
UPDATE_CHECKS = Job("UpdateChecks", _read_answers, _BY_BUCKET)


def find_checks(context: Context) -> None:
    """Adds all that live pages lead to, and that the run has not asked for as a page."""
    manifest = context.writer.manifest
    setup = context.setup(manifest.last_round + 1)
    is_first = not any(each.is_check and each.run == setup.run.number for each in manifest.segments)
    buckets = context.writer.snapshot.pages.buckets
    written = context.submit(FIND_CHECKS, _Params(setup, is_first=is_first), buckets, **context.table_workload())
    with context.writer.commit() as draft:
        if is_first:
            draft.tables.check = []
        draft.tables.replace(written.outputs)


def update_checks(context: Context, segment: Segment) -> None:
    params = _Params(context.setup(segment.round), segment.hosts)
    workload = context.table_workload()
    workload["records"] = segment.urls
    written = context.submit(UPDATE_CHECKS, params, segment.fetched, **workload)
    with context.writer.commit() as draft:
        draft.tables.replace(written.outputs)
        draft.segment(segment.round).stage = Stage.APPLIED
