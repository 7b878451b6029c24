"""Rewind: when the clock has been set back, moves what the crawl waits for, and its changes, back with it."""

from __future__ import annotations

import time
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.engines.context import Context
from crawltune.engines.contract import Job, Task
from crawltune.engines.params import Params, count_output, rewrite_pages, tables_of
from crawltune.model.files import TableFiles
from crawltune.model.values import CLOCK_SKEW
from crawltune.storage.tables.buckets import Bucket
from crawltune.support import batches
from crawltune.support.words import duration

_PAGE_TIMES = ("change_time", "first_copy_time", "debut_time", "revise_time")
_HOST_TIMES = ("next_request_time", "paused_until", "outage_since", "outage_seen", "edit_time")


class _Params(Params):
    now: float
    step: float  # by how much the last commit lies ahead
    since: float  # from when changes are the last run's, by the old clock


def _start(now: float) -> float:
    """When a run that seems to begin in the future now counts as having begun."""
    return round(now - 1, 3)


def _in_order(times: pa.ChunkedArray, params: _Params) -> pa.ChunkedArray:
    """In the past, and still on the same side of the last run's start."""
    limit = pc.if_else(pc.less(times, params.since), _start(params.now) - 0.5, params.now - 0.5)
    return pc.min_element_wise(times, limit, skip_nulls=False)


def _pages(pages: pa.Table, params: _Params) -> pa.Table:
    """`fetch_time` stays, since it is also the date of the WARC record."""
    ahead = pc.max_element_wise(pc.subtract(pages["fetch_time"], params.now), 0.0, skip_nulls=False)
    due = pages["next_fetch_time"]
    is_waiting = pc.or_(pc.is_null(ahead), pc.less_equal(due, params.now + params.step))
    return batches.with_columns(
        pages,
        next_fetch_time=pc.min_element_wise(
            pc.subtract(due, ahead), pc.if_else(is_waiting, _start(params.now), None), due
        ),
        failing_since=pc.subtract(pages["failing_since"], ahead),
        **{name: pc.subtract(pages[name], ahead) for name in ("visit_time", "watch_until")},
        **{name: _in_order(pages[name], params) for name in _PAGE_TIMES},
    )


def _hosts(hosts: pa.Table, step: float) -> pa.Table:
    times = {name: pc.max_element_wise(pc.subtract(hosts[name], step), 0.0, skip_nulls=False) for name in _HOST_TIMES}
    return batches.with_columns(hosts, **times)


def _rewind(task: Task[_Params, TableFiles], splits: list[Bucket]) -> None:
    rewrite_pages(task, splits, partial(_pages, params=task.params))
    table = tables_of(task).hosts
    for bucket in (split.bucket for split in splits if table.files_of(split.bucket)):
        hosts = (_hosts(rows, task.params.step) for rows in table.scan(None, [bucket]))
        task.outputs.append(TableFiles(host=[count_output(task, table.write(bucket, hosts, task.attempt))]))


REWIND = Job("Rewind", _rewind)


def rewind(context: Context) -> None:
    """Before any other commit, which would hide that the last one lies in the future."""
    manifest = context.writer.manifest
    now = time.time()
    if (step := manifest.time - now) <= CLOCK_SKEW:
        return time.sleep(max(0.0, step))
    since = manifest.run.changes_since if manifest.run else now
    params = _Params(context.setup(manifest.last_round), now, step, since)
    buckets = context.writer.snapshot.pages.buckets
    written = context.submit(REWIND, params, buckets).outputs if buckets else []
    with context.writer.commit() as draft:
        draft.tables.replace(written)
        for mark in (draft.tables.leads_until, draft.tables.rates_until):
            mark.time = min(mark.time, _start(now))
        if run := draft.run:
            run.started = min(run.started, _start(now))
            run.changes_from = run.changes_from and min(run.changes_from, _start(now))
    return context.observer.say(
        f"The clock is {duration(step)} behind this crawl's last commit. Its schedule moves back too."
    )
