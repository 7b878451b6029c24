"""When a page is due again."""

from __future__ import annotations

from dataclasses import dataclass

from crawltune.settings import Settings
from crawltune.settings.table import CENTURY, DAY


@dataclass(frozen=True)
class Schedule:
    gone_interval: float
    tries: int
    try_delay: float
    failed_runs: int
    run_delay: float
    growth: float = 0.0  # both 0: the fixed schedule
    shrinkage: float = 0.0
    shortest: float = 1.0
    longest: float = CENTURY
    sitemap_interval: float = DAY
    ticks: tuple[float, float] | None = None  # a scheduled run's data interval

    @classmethod
    def from_settings(cls, settings: Settings, interval: list[float] | None = None) -> Schedule:
        adapts, prefix = settings["db.fetch.schedule.class"] == "adaptive", "db.fetch.schedule.adaptive."
        return cls(
            gone_interval=settings["db.fetch.interval.max"],
            tries=settings["fetcher.retry.count"],
            try_delay=settings["fetcher.retry.delay"],
            failed_runs=settings["db.fetch.retry.max"],
            run_delay=settings["db.fetch.retry.delay"],
            growth=settings[prefix + "inc_rate"] * adapts,
            shrinkage=settings[prefix + "dec_rate"] * adapts,
            shortest=settings[prefix + "min_interval"],
            longest=min(settings[prefix + "max_interval"], settings["db.fetch.interval.max"]),
            sitemap_interval=settings["sitemap.interval"],
            ticks=(interval[0], interval[1]) if interval and interval[1] > interval[0] else None,
        )

    def adapted(self, interval: float, *, changed: bool) -> float:
        """An interval that the user set outside the bounds is not pulled into them, and goes no further out."""
        if changed:
            return max(interval * (1 - self.shrinkage), min(interval, self.shortest))
        return min(interval * (1 + self.growth), max(interval, self.longest))

    def revisit(self, fetch_time: float, interval: float) -> float:
        """In a scheduled crawl the interval counts from the last tick.

        Otherwise a daily page, fetched a minute after midnight, would miss the next midnight's run by that minute.
        """
        if self.ticks:
            start, end = self.ticks
            tick = fetch_time - (fetch_time - end) % (end - start)
            # Changes of the clocks make some days an hour shorter.
            return max(tick + interval - (end - start) / 20, fetch_time + min(interval, 1.0))
        return fetch_time + interval

    def retry_wait(self, failed_tries: int) -> float:
        return self.try_delay * 2.0**failed_tries
