"""Rates: lets each host's visits teach its other pages, and forecasts how current the copies are."""

from __future__ import annotations

import time
from collections.abc import Iterator

import pyarrow as pa
from msgspec import Struct

from crawltune.engines.context import Context
from crawltune.engines.contract import Job, Task
from crawltune.engines.params import Params, count_output, count_written, tables_of
from crawltune.model.files import Mark, TableFiles
from crawltune.model.freshness import Forecast, RateBand
from crawltune.policy import due, forecast, rates, survey
from crawltune.policy.schedule import Schedule
from crawltune.storage.history.forecasts import write_forecast
from crawltune.storage.tables.buckets import Bucket
from crawltune.support import batches
from crawltune.support.columns import numbers

LEAST_PERIOD = 3600.0  # runs that follow each other more closely are no schedule to forecast for


class _Surveyed(Struct):
    written: TableFiles
    bands: list[RateBand] = []
    visits: int = 0
    predicted: float = 0.0
    found: int = 0


_Task = Task[Params, _Surveyed]


def _pages(task: _Task, bucket: int) -> Iterator[pa.Table]:
    tables = tables_of(task).pages.tried(survey.COLUMNS, [bucket])
    return filter(len, (rows.filter(due.IS_LIVE & due.IS_PAGE) for rows in tables))


def _changed(task: _Task, bucket: int, lessons: survey.Survey, result: _Surveyed) -> Iterator[pa.Table]:
    """The rows to write. It adds all pages to the result on the way."""
    for before in _pages(task, bucket):
        pages, is_changed = lessons.apply(before)
        known = rates.estimates(pages, lessons.schedule)
        result.bands = forecast.joined(
            [*result.bands, *forecast.bands_of(known.rate, known.fresh(lessons.run.present))]
        )
        visited = pages.filter(survey.is_visited(pages, lessons.run))
        result.visits += len(visited)
        result.predicted += float(numbers(visited["expected"]).sum())
        result.found += int(survey.has_changed(visited).sum())
        if is_changed.any():
            yield pages.select(survey.SET).filter(is_changed)


def _survey(task: _Task, splits: list[Bucket]) -> None:
    setup = task.params.setup
    tables = tables_of(task)
    schedule = Schedule.from_settings(setup.settings, setup.run)
    for split in splits:
        task.counters["input_records"] += split.rows
        lessons = survey.Survey(setup.run, schedule, setup.tables.rates_until.time)
        for pages in _pages(task, split.bucket):
            lessons.add(pages)
        old = tables.hosts.load(lessons.hosts)
        result = _Surveyed(TableFiles())
        if new := {host.host: host for host in lessons.conclude(list(old.values())) if host != old[host.host]}:
            result.written.host = [count_output(task, tables.hosts.put(split.bucket, new, task.attempt))]
        values = batches.rechunk(_changed(task, split.bucket, lessons, result))
        written = tables.pages.set_columns(split.bucket, values, task.attempt, setup.run.number)
        result.written.webpage = count_written(task, written)
        task.outputs.append(result)


RATES = Job("Rates", _survey)


def learn_rates(context: Context) -> None:
    """If pages have been revisited since the last time."""
    manifest = context.writer.manifest
    recent = (each for each in manifest.segments if each.round > manifest.tables.rates_until.round)
    if manifest.open_segment or not any(each.has_revisits and not each.is_check for each in recent):
        return
    mark = Mark(manifest.last_round, time.time())
    setup = context.setup(manifest.last_round)
    found = context.submit(RATES, Params(setup), context.writer.snapshot.pages.buckets).outputs
    if bands := forecast.joined(band for each in found for band in each.bands):
        visits, changes = sum(each.visits for each in found), sum(each.found for each in found)
        predicted = sum(sorted(each.predicted for each in found))
        run = setup.run
        outlook = Forecast(run.number, run.started, max(run.period, LEAST_PERIOD), bands, visits, predicted, changes)
        if run.budget:
            outlook.budget, outlook.overhead = run.budget.most, max(0, run.budget.spent - visits)
        write_forecast(context.writer.files, outlook)
    with context.writer.commit() as draft:
        draft.tables.replace(each.written for each in found)
        draft.tables.rates_until = mark
