"""Spending a budget of revisits: what each is worth, and which go first."""

from __future__ import annotations

import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crawltune.model.page import Hint, Status
from crawltune.model.run import Budget, Run
from crawltune.model.values import DAY
from crawltune.policy import lists, rates
from crawltune.policy.schedule import Schedule
from crawltune.support.columns import Mask, Numbers, is_set, mask, numbers

COLUMNS = tuple(dict.fromkeys((*rates.COLUMNS, *lists.COLUMNS, "next_fetch_time", "sitemap", "hint")))
RESERVE = 0.25  # of a budget waits for the pages that lists and sitemaps will point to
OVERDUE_SHARE = 0.5  # the most of it that the longest interval may claim
_FREE = pa.array([Status.UNFETCHED, Status.BLOCKED])  # robots.txt answers for a blocked URL, with no request


def budget_for(most: int, pages: int, seeds: int, period: float, schedule: Schedule) -> Budget:
    """A budget that cannot keep the longest interval stretches that, rather than go to all pages in turn."""
    longest = max(schedule.longest, pages * period / (OVERDUE_SHARE * max(most, 1)))
    return Budget(most, longest, seeds_first=seeds <= most)


def _is_last_round(run: Run) -> bool:
    return run.rounds is not None and run.rounds_done + 1 >= run.rounds


def goes_by_worth(run: Run) -> bool:
    """Whether the next round also takes pages that are not due."""
    budget = run.budget
    if budget is None or budget.only_due or budget.spent >= budget.most:
        return False
    return budget.is_released or not run.rounds_done or _is_last_round(run)


def allowance(run: Run) -> int | None:
    """How many revisits the next round may list. None: as many as are due."""
    if (budget := run.budget) is None:
        return None
    keeps_reserve = not (run.rounds_done or budget.is_released or _is_last_round(run))
    return max(0, budget.most - budget.spent - math.floor(RESERVE * budget.most) * keeps_reserve)


def is_revisit(pages: pa.Table) -> Mask:
    """A URL counts once, however often it is tried."""
    return np.asarray(~mask(pc.is_in(pages["status"], _FREE)) & (pages["tries"].to_numpy() == 0))


def _urgency(pages: pa.Table, visit: Numbers, run: Run, schedule: Schedule) -> Numbers:
    """2 for seeds and lists; 1 for what they point to, sitemaps, the user's intervals and what may be lost; else 0."""
    assert run.budget
    is_due = numbers(pages["next_fetch_time"]) <= run.clock
    is_list = is_set(pages["watch_until"]) | (mask(pages["seed"]) & run.budget.seeds_first)
    if is_list.any():
        is_list &= lists.next_look(pages, visit, schedule) <= run.present
    has_reason = is_set(pages["sitemap"]) | is_set(pages["own_interval"])
    if (has_hint := is_set(pages["doubt"])).any():
        has_reason |= has_hint & mask(pc.equal(pages["hint"], Hint.LEAD.value))
    if (has_failed := pages["failed_runs"].to_numpy() > 0).any():
        has_reason |= has_failed & ~mask(pc.equal(pages["status"], Status.GONE.value))
    return np.where(is_list, 2.0, is_due & has_reason)


def is_wanted(pages: pa.Table, run: Run, schedule: Schedule) -> Mask:
    """For revisits. A page that fails, is gone or is none keeps to its own waits."""
    if not allowance(run):
        return np.zeros(len(pages), bool)
    wanted = _urgency(pages, rates.estimates(pages, schedule).visit, run, schedule) > 0
    if goes_by_worth(run):
        is_page = lists.is_healthy(pages) & ~(is_set(pages["sitemap"]) | is_set(pages["asset"]))
        wanted |= (is_page & ~is_set(pages["own_interval"])) | (numbers(pages["next_fetch_time"]) <= run.clock)
    return wanted


def worth(pages: rates.Estimates, now: float, period: float, longest: float) -> Numbers:
    """The days of freshness that a visit now gains over a later one, for copies that are read after each run.

    The fewest copies are stale if every page is visited when this reaches one price, which a top K finds by itself.
    """
    rate, age = pages.rate, pages.age(now)
    lasts = period / -np.expm1(-rate * period)  # how long a new copy stays current
    stale = -np.expm1(-rate * age)
    by_time = np.maximum(stale * lasts - age * (1 - stale), 0.0)
    return np.asarray(((1 - pages.doubt) * by_time + pages.doubt * np.minimum(lasts, longest)) / DAY)


def priorities(pages: pa.Table, run: Run, schedule: Schedule, weights: Numbers | float = 1.0) -> Numbers:
    """First what is urgent, then what has waited longest, then what is worth most. All are above a seed's score."""
    assert run.budget
    known = rates.estimates(pages, schedule)
    value = np.maximum(weights, 0.0) * worth(known, run.present, run.period, run.budget.longest)
    age = known.age(run.present)
    is_overdue = age + run.period > run.budget.longest  # the next run would come too late
    value = np.where(is_overdue, age / DAY, value)
    return np.asarray(1 + 2 * _urgency(pages, known.visit, run, schedule) + is_overdue + value / (1 + value))
