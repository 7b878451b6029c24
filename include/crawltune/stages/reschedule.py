"""Reschedule: when the default interval has changed, stored pages take it on."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from crawltune import batches
from crawltune.engines.context import Context
from crawltune.engines.contract import Job, Task
from crawltune.engines.params import Params, count_written, tables_of
from crawltune.model.files import TableFiles
from crawltune.model.page import LIVE, Status
from crawltune.model.run import Interval
from crawltune.policy.schedule import Schedule
from crawltune.storage.buckets import Bucket

SCHEDULE = DEFAULT, CLASS = ("db.fetch.interval.default", "db.fetch.schedule.class")


class _Params(Params):
    ticks: Interval | None
    only: float | None  # the interval of the pages that follow; None for all


def _rescheduled(pages: pa.Table, params: _Params) -> pa.Table:
    schedule = Schedule.from_settings(params.setup.settings, params.ticks)
    interval = float(params.setup.settings.rounds.default_interval)
    follows = pc.and_(pc.is_null(pages["fixed_interval"]), pc.is_null(pages["sitemap"]))
    if params.only is not None:
        follows = pc.and_(follows, pc.equal(pages["fetch_interval"], params.only))
    was_answered = pc.and_(pc.is_in(pages["status"], pa.array([*LIVE, Status.REDIRECT])), pc.is_null(pages["error"]))
    times = pc.if_else(pc.and_(follows, was_answered), pages["fetch_time"], None).to_pylist()
    revisits = pa.array([time and schedule.revisit(time, interval) for time in times], pa.float64())
    return batches.with_columns(
        pages,
        fetch_interval=pc.if_else(follows, interval, pages["fetch_interval"]),
        next_fetch_time=pc.coalesce(revisits, pages["next_fetch_time"]),
    )


def _reschedule(task: Task[_Params, TableFiles], splits: list[Bucket]) -> None:
    table = tables_of(task).pages
    for split in splits:
        task.counters["input_records"] += split.rows
        pages = (_rescheduled(rows, task.params) for rows in table.scan(None, [split.bucket]))
        written = table.replace(split.bucket, pages, task.attempt, task.params.setup.run.number)
        task.outputs.append(TableFiles(count_written(task, written)))


RESCHEDULE = Job("Reschedule", _reschedule)


def reschedule(context: Context, ticks: Interval | None) -> None:
    """Before a new run begins, while the manifest still tells how the last was scheduled."""
    manifest = context.writer.manifest
    old = manifest.run.limits if manifest.run else {}
    is_same = all(old.get(name) == context.settings[name] for name in SCHEDULE)
    if is_same or not (context.settings.rounds.follows and manifest.segments):
        return
    # Under a fixed schedule, any other interval is one that a seed was given.
    params = _Params(
        context.setup(manifest.last_round + 1), ticks, float(old[DEFAULT]) if old.get(CLASS) == "fixed" else None
    )
    written = context.submit(RESCHEDULE, params, context.writer.snapshot.pages.buckets).outputs
    with context.writer.commit() as draft:
        draft.tables.replace(written)
    context.observer.say("The schedule has changed, and the stored pages now follow it.")
