"""How often each page changes, as far as its visits tell. Changes are taken as a Poisson process.

A visit only shows whether the page has changed at least once. So a page keeps two sums, in which old visits fade: the
visits that found a change, and the time that it was watched, of which a gap with a change counts half.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crawltune.model.values import DAY
from crawltune.policy.schedule import Schedule
from crawltune.support.columns import Numbers, is_set, mask, numbers
from crawltune.urls.pagination import PAGINATED

COLUMNS = ("fetch_time", "fetch_interval", "visit_time", "changes_seen", "time_watched", "prior_rate", "doubt")
PRIOR_CHANGES = 0.25  # how much the prior weighs. Pages differ so much that one change of its own outweighs it
HALF_LIFE = 120 * DAY
SHORTEST = 20 * 3600.0  # below a day, so that a daily run finds such a page due
GROWTH = 1.4  # the most by which one visit lengthens an interval
_LEAST_USUAL = 60.0


class Estimates(NamedTuple):
    """For some pages. Rates are per second, and times go by the runs' clocks."""

    seen: Numbers
    watched: Numbers
    prior: Numbers
    visit: Numbers
    doubt: Numbers  # the chance that the copy is stale for the reason that its `hint` gives

    @property
    def weight(self) -> Numbers:
        return self.watched + PRIOR_CHANGES / self.prior

    @property
    def rate(self) -> Numbers:
        return (self.seen + PRIOR_CHANGES) / self.weight

    def age(self, now: Numbers | float) -> Numbers:
        return np.maximum(now - self.visit, 0.0)

    def fresh(self, now: Numbers | float) -> Numbers:
        """The chance that each copy is current."""
        return (1 - self.doubt) * np.exp(-self.rate * self.age(now))

    def after_visit(self, now: Numbers, changed: Numbers, longest: float) -> Estimates:
        """A change counts only as far as no hint explains it. A gap beyond twice the longest is a jump of the clock."""
        gap = np.minimum(self.age(now), 2 * max(longest, DAY))
        own = -np.expm1(-self.rate * gap)
        explained = self.doubt * (1 - own) / np.maximum(own + self.doubt * (1 - own), 1e-300)
        counted = changed * (1 - explained)
        kept = 0.5 ** (gap / HALF_LIFE)
        watched = kept * self.watched + gap * (1 - counted / 2)
        return Estimates(kept * self.seen + counted, watched, self.prior, now, np.zeros_like(gap))


def usual_rate(schedule: Schedule) -> float:
    return 1 / max(schedule.usual, _LEAST_USUAL)


def estimates(pages: pa.Table, schedule: Schedule) -> Estimates:
    """A page that an earlier release has stored starts from the rate that its interval stands for."""
    usual = 1 / usual_rate(schedule)
    seen, watched = numbers(pages["changes_seen"], 0.0), numbers(pages["time_watched"], 0.0)
    if pages["time_watched"].null_count:
        interval = np.maximum(numbers(pages["fetch_interval"], usual), _LEAST_USUAL)
        has_adapted = ~is_set(pages["time_watched"]) & (interval != usual)
        rate = np.minimum(1 / interval, usual / interval**2)
        watched = np.where(has_adapted, 2 * interval, watched)
        seen = np.where(has_adapted, np.maximum(rate * (watched + PRIOR_CHANGES * usual) - PRIOR_CHANGES, 0.0), seen)
    visit = pages["visit_time"]
    return Estimates(
        seen,
        watched,
        numbers(pages["prior_rate"], 1 / usual),
        numbers(visit, numbers(pages["fetch_time"], 0.0) if visit.null_count else None),
        numbers(pages["doubt"], 0.0),
    )


def intervals(urls: pa.ChunkedArray, rate: Numbers, most: Numbers, schedule: Schedule) -> Numbers:
    """Slow pages get visits as the root of their rate, which leaves the fewest copies stale for the requests.

    That objective would give up on fast pages, so those are visited about once for each change. The further pages of
    a listing change only because it rolls on, and never wait less than the usual time.
    """
    usual = float(schedule.usual)
    wanted = np.maximum(np.minimum(np.sqrt(usual / rate), 1 / rate), min(usual, SHORTEST))
    wanted = np.where(abs(wanted - usual) < 1e-3, usual, wanted)
    if (wanted < usual).any():
        wanted = np.where(mask(pc.match_substring_regex(urls, PAGINATED)), np.maximum(wanted, usual), wanted)
    return np.minimum(np.minimum(wanted, most), schedule.longest)


def pooled(pages: Estimates) -> tuple[Numbers, Numbers]:
    """What each page adds to the two sums of its folder and its host, whose ratio is their prior.

    A page counts by how well it is known, and never as more than one.
    """
    return pages.seen / pages.weight, pages.watched / pages.weight


def prior_of(rates: float, pages: float, wider: float) -> float:
    """From those sums, and the prior of the next wider group, which counts as one more page."""
    return (rates + wider) / (pages + 1)
