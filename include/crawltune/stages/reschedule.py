"""Reschedule: when the settings of the schedule have changed, stored pages follow them."""

from __future__ import annotations

import time
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.engines.context import Context
from crawltune.engines.contract import Job, Task
from crawltune.engines.params import Params, rewrite_pages
from crawltune.model.files import TableFiles
from crawltune.model.page import LIVE, Status
from crawltune.model.run import Interval
from crawltune.policy.schedule import Schedule
from crawltune.storage.tables.buckets import Bucket
from crawltune.support import batches

DEFAULT, CLASS = "db.fetch.interval.default", "db.fetch.schedule.class"
SCHEDULE = (DEFAULT, CLASS, "db.fetch.interval.max", "db.fetch.schedule.adaptive.max_interval", "sitemap.interval")


class _Params(Params):
    now: float
    ticks: Interval | None
    afresh: bool  # pages forget the intervals that they have adapted to


def _intervals(pages: pa.Table, params: _Params, schedule: Schedule) -> pa.Array:
    default = float(params.setup.settings.rounds.default_interval)
    old = pages["fetch_interval"]
    own = pc.fill_null(pages["own_interval"], default)
    of_page = own if params.afresh else pc.min_element_wise(old, pc.max_element_wise(own, schedule.longest))
    of_sitemap = pc.min_element_wise(own, float(schedule.sitemap_interval))
    return pc.if_else(
        pc.is_valid(pages["fixed_interval"]), old, pc.if_else(pc.is_null(pages["sitemap"]), of_page, of_sitemap)
    )


def _rescheduled(pages: pa.Table, params: _Params) -> pa.Table:
    schedule = Schedule.from_settings(params.setup.settings, params.ticks)
    intervals = _intervals(pages, params, schedule)
    fetched = pc.min_element_wise(pages["fetch_time"], params.now, skip_nulls=False)
    was_answered = pc.and_(pc.is_in(pages["status"], pa.array([*LIVE, Status.REDIRECT])), pc.is_null(pages["error"]))
    moves = pc.and_(was_answered, pc.or_(pc.not_equal(intervals, pages["fetch_interval"]), params.afresh))
    rows = zip(pc.if_else(moves, fetched, None).to_pylist(), intervals.to_pylist(), strict=True)
    revisits = pa.array([at and schedule.revisit(at, interval) for at, interval in rows], pa.float64())
    latest = pc.if_else(pc.equal(pages["status"], Status.GONE.value), pc.add(fetched, schedule.gone_interval), None)
    due = pc.min_element_wise(pc.coalesce(revisits, pages["next_fetch_time"]), latest)
    return batches.with_columns(pages, fetch_interval=intervals, next_fetch_time=due)


def _reschedule(task: Task[_Params, TableFiles], splits: list[Bucket]) -> None:
    rewrite_pages(task, splits, partial(_rescheduled, params=task.params))


RESCHEDULE = Job("Reschedule", _reschedule)


def reschedule(context: Context, ticks: Interval | None) -> None:
    """Before a run begins or goes on, while the manifest still tells how the last was scheduled."""
    manifest = context.writer.manifest
    settings = context.settings
    old = manifest.run.limits if manifest.run else {}
    changed = {name for name in SCHEDULE if (old[name] != settings[name] if name in old else name in settings.given)}
    if not (changed and settings.rounds.follows and manifest.tables.webpage):
        return
    params = _Params(context.setup(manifest.last_round + 1), time.time(), ticks, bool(changed & {DEFAULT, CLASS}))
    written = context.submit(RESCHEDULE, params, context.writer.snapshot.pages.buckets).outputs
    with context.writer.commit() as draft:
        draft.tables.replace(written)
    if manifest.segments:
        context.observer.say("The schedule has changed, and the stored pages now follow it.")
