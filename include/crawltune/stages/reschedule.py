"""Reschedule: stored pages follow a change of the schedule's settings, and a clock that no longer runs ahead."""

from __future__ import annotations

import time
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crawltune.config import Settings
from crawltune.engines.context import Context
from crawltune.engines.contract import Job, Task
from crawltune.engines.params import Params, rewrite_pages
from crawltune.model.files import TableFiles
from crawltune.model.page import LIVE, Status
from crawltune.model.run import Run
from crawltune.model.values import CLOCK_SKEW, Value
from crawltune.policy import lists
from crawltune.policy.schedule import ADAPTIVE, LEARNED, Schedule, schedule_class
from crawltune.storage.tables.buckets import Bucket
from crawltune.support import batches
from crawltune.support.columns import is_set, mask, numbers, replaced

DEFAULT, CLASS = "db.fetch.interval.default", "db.fetch.schedule.class"
_BOUNDS = ("db.fetch.interval.max", "db.fetch.schedule.adaptive.max_interval", "sitemap.interval")
_SCHEDULE = (DEFAULT, *_BOUNDS, "db.fetch.interval.lists")


class _Params(Params):
    now: float
    follows: bool  # the settings have changed
    afresh: bool  # pages forget the intervals that they have adapted to
    goes_back: bool  # this run's clock lies before the last one's
    ends_replay: bool


def schedule_values(settings: Settings) -> dict[str, Value]:
    """What a run keeps of them, for the next one to compare with."""
    return {name: settings[name] for name in _SCHEDULE} | {CLASS: schedule_class(settings)}


def _intervals(pages: pa.Table, params: _Params, schedule: Schedule) -> pa.Array:
    old = pages["fetch_interval"]
    own = pc.fill_null(pages["own_interval"], float(schedule.usual))
    of_page = own if params.afresh else pc.min_element_wise(old, pc.max_element_wise(own, schedule.longest))
    if schedule.learns:
        of_page = pc.coalesce(pages["own_interval"], pc.min_element_wise(of_page, float(schedule.longest)))
    of_sitemap = pc.min_element_wise(own, float(schedule.sitemap_interval))
    return pc.if_else(
        pc.is_valid(pages["fixed_interval"]), old, pc.if_else(pc.is_null(pages["sitemap"]), of_page, of_sitemap)
    )


def _moved_back(pages: pa.Table, present: float) -> pa.Table:
    """A visit that would lie in the future gets its true time."""
    visit = numbers(pages["visit_time"])
    step = visit - np.minimum(numbers(pages["fetch_time"]), present)
    return replaced(pages, visit > present, visit_time=visit - step, watch_until=numbers(pages["watch_until"]) - step)


def _rescheduled(pages: pa.Table, params: _Params) -> pa.Table:
    schedule = Schedule.from_settings(params.setup.settings, params.setup.run)
    pages = _moved_back(pages, params.setup.run.present) if params.goes_back else pages
    old, due = numbers(pages["fetch_interval"]), numbers(pages["next_fetch_time"])
    new = numbers(_intervals(pages, params, schedule)) if params.follows else old
    fetched = np.minimum(numbers(pages["fetch_time"]), params.now)
    visit = np.where(is_set(pages["visit_time"]), numbers(pages["visit_time"]), fetched)
    was_answered = mask(pc.is_in(pages["status"], pa.array([*LIVE, Status.REDIRECT]))) & ~is_set(pages["error"])
    revisits = schedule.revisit(visit if schedule.ahead else fetched, new)
    due = np.where(was_answered & ((new != old) | params.afresh) & ~np.isnan(revisits), revisits, due)
    if params.ends_replay:
        due = np.where(lists.is_healthy(pages) | was_answered, np.fmin(due, revisits), due)
    if params.follows or params.goes_back:
        is_gone = mask(pc.equal(pages["status"], Status.GONE.value))
        due = np.where(is_gone, np.fmin(due, fetched + schedule.gone_interval), due)
    due = np.fmin(due, lists.next_look(pages, visit, schedule))
    return batches.with_columns(pages, fetch_interval=pa.array(new), next_fetch_time=pa.array(due))


def _reschedule(task: Task[_Params, TableFiles], splits: list[Bucket]) -> None:
    rewrite_pages(task, splits, partial(_rescheduled, params=task.params))


RESCHEDULE = Job("Reschedule", _reschedule)


def _changes(old: dict[str, Value], settings: Settings) -> tuple[bool, bool]:
    """Whether the schedule differs from a run's, and whether so much that intervals start afresh."""
    new = schedule_values(settings)
    changed = {name for name in new if (old[name] != new[name] if name in old else name in settings.given)}
    if new[CLASS] == LEARNED and old.get(CLASS, ADAPTIVE) == ADAPTIVE:  # it starts from what that has found
        return True, DEFAULT in changed
    return bool(changed), bool(changed & {DEFAULT, CLASS})


def reschedule(context: Context, run: Run) -> None:
    """Before that run begins or goes on, while the manifest still tells how the last was scheduled."""
    manifest = context.writer.manifest
    old = manifest.run
    follows, afresh = _changes(old.limits if old else {}, context.settings)
    follows &= context.settings.rounds.follows and bool(manifest.segments or afresh)
    goes_back = bool(old and old.present > run.present + CLOCK_SKEW)
    ends_replay = bool(old and old.replays and not run.replays)
    if not ((follows or goes_back or ends_replay) and manifest.tables.webpage):
        return
    setup = context.setup(manifest.last_round + 1)
    setup.run = run
    params = _Params(setup, time.time(), follows, follows and afresh, goes_back, ends_replay)
    written = context.submit(RESCHEDULE, params, context.writer.snapshot.pages.buckets).outputs
    with context.writer.commit() as draft:
        draft.tables.replace(written)
    if follows and manifest.segments:
        context.observer.say("The schedule has changed, and the stored pages now follow it.")
