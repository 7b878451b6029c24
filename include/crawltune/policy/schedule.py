"""When a page is due again."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from crawltune.config import Settings
from crawltune.model.run import Interval, Run
from crawltune.model.values import CENTURY, DAY

FIRST_GONE_WAIT = DAY / 2
LEARNED, ADAPTIVE, FIXED = "learned", "adaptive", "fixed"


def schedule_class(settings: Settings) -> str:
    """Without a class, an interval or a factor that the user gave chooses the schedule in which it holds."""
    if "db.fetch.schedule.class" in settings.given:
        return settings.rounds.schedule
    if any(name.startswith("db.fetch.schedule.adaptive.") for name in settings.given):
        return ADAPTIVE
    return FIXED if "db.fetch.interval.default" in settings.given else LEARNED


@dataclass(frozen=True)
class Schedule:
    gone_interval: float
    tries: int
    try_delay: float
    failed_runs: int
    run_delay: float
    growth: float = 0.0  # both 0 unless the schedule is adaptive
    shrinkage: float = 0.0
    shortest: float = 1.0
    longest: float = CENTURY
    sitemap_interval: float = DAY
    ticks: Interval | None = None  # a scheduled run's data interval
    clock: float = 0.0  # the run's, by which a loss lasts
    learns: bool = False
    usual: float = 30 * DAY  # the interval of a page of which nothing is known
    list_wait: float | None = None  # None: seeds and lists wait as other pages do
    present: float | None = None  # the time of all the run's visits, so that no choice depends on their timing
    ahead: float = 0.0  # in a replay, by how much later pages fall due

    @classmethod
    def from_settings(cls, settings: Settings, run: Run | None = None) -> Schedule:
        kind = schedule_class(settings)
        adapts = kind == ADAPTIVE
        interval = run.interval if run else None
        watches = kind == LEARNED or (run is not None and run.revisit is not None)
        return cls(
            gone_interval=settings.rounds.max_interval,
            tries=settings.failures.retries,
            try_delay=settings.failures.retry_delay,
            failed_runs=settings.failures.failed_runs,
            run_delay=settings.failures.run_delay,
            growth=settings.rounds.growth * adapts,
            shrinkage=settings.rounds.shrinkage * adapts,
            shortest=settings.rounds.adaptive_min,
            longest=min(settings.rounds.adaptive_max, settings.rounds.max_interval),
            sitemap_interval=settings.rounds.sitemap_interval,
            ticks=interval if interval and interval[1] > interval[0] else None,
            clock=run.clock if run else 0.0,
            learns=kind == LEARNED,
            usual=settings.rounds.default_interval,
            list_wait=settings.rounds.list_interval if watches else None,
            present=run.present if run else None,
            ahead=run.ahead if run and run.replays else 0.0,
        )

    def adapted(self, interval: float, *, changed: bool) -> float:
        """An interval that the user set outside the bounds is not pulled into them, and goes no further out."""
        if changed:
            return max(interval * (1 - self.shrinkage), min(interval, self.shortest))
        return min(interval * (1 + self.growth), max(interval, self.longest))

    def of_quiet_feed(self, interval: float) -> float:
        """Many sites give each post a feed of its comments, which soon falls silent."""
        return min(4 * interval, max(interval, self.gone_interval))

    def revisit(self, fetch_time: Any, interval: Any) -> Any:
        """For numbers, or arrays of them. In a scheduled crawl the interval counts from the last tick.

        Otherwise a daily page, fetched a minute after midnight, would miss the next midnight's run by that minute.
        """
        if self.ticks:
            start, end = self.ticks
            tick = fetch_time - (fetch_time - end) % (end - start)
            # Changes of the clocks make some days an hour shorter.
            due = np.maximum(tick + interval - (end - start) / 20, fetch_time + np.minimum(interval, 1.0))
            return due if due.ndim else float(due)
        return fetch_time + interval

    def run_wait(self, failed_runs: int) -> float:
        return min(self.run_delay * 4.0 ** min(failed_runs - 1, 32), self.gone_interval)

    def gone_wait(self, looks: int) -> float:
        """After so many in vain. A page is often back within hours, and seldom after weeks."""
        return min(FIRST_GONE_WAIT * 2.0 ** min(looks - 1, 32), self.gone_interval)

    def retry_wait(self, failed_tries: int) -> float:
        return self.try_delay * 2.0**failed_tries
