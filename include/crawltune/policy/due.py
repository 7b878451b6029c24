"""Which rows of the `webpage` table a run may fetch, from when, and what the fetch must know of them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crawltune.config import Settings
from crawltune.model.page import LIVE, Status
from crawltune.model.run import Run
from crawltune.policy import worth
from crawltune.policy.schedule import Schedule
from crawltune.support import batches
from crawltune.support.columns import mask

_CARRIED = ("url", "host", "cash", "seed", "hops", "tries", "sitemap", "redirects", "feed", "asset", "failed_runs")
_OF_LIVE_COPY = ("signature", "etag", "last_modified")
_STATE = ("fetch_time", "next_fetch_time", "run", "held", "rejected")
COLUMNS = (*_CARRIED, *_OF_LIVE_COPY, "status", "warc_file", "warc_offset", "text_file", "text_row", *_STATE)
IS_PAGE = pc.field("sitemap").is_null() & pc.field("asset").is_null()
JUDGED_BY = ("url", "seed", "status", "hops", "sitemap", "feed", "asset", "tries", "redirects", *_STATE)
IS_LIVE = pc.field("status").isin(LIVE) & pc.field("rejected").is_null()  # and today's URL rules admit it


def columns_for(run: Run, columns: tuple[str, ...] = JUDGED_BY) -> tuple[str, ...]:
    """A budget goes by more of them."""
    return columns if run.budget is None else tuple(dict.fromkeys((*columns, *worth.COLUMNS)))


def is_open(pages: pa.Table, run: int) -> NDArray[np.bool_]:
    """False for a row that this run is done with. That is what makes every run end."""
    tried = pc.fill_null(pages["run"], -1).to_numpy() == run
    return np.asarray(~tried | (pages["tries"].to_numpy() > 0))


def is_forced(pages: pa.Table, refetch: str | None) -> NDArray[np.bool_]:
    """`refetch` is a pattern for the URLs that the user wants fetched, due or not."""
    if refetch is None:
        return np.zeros(len(pages), bool)
    return np.asarray(pc.match_substring_regex(pages["url"], refetch).to_numpy(zero_copy_only=False))


def is_asked_for(run: Run) -> pc.Expression:
    """By the schedule or by the user. With a budget, no page has a claim."""
    if run.budget:
        return pc.scalar(False)
    is_due = pc.field("next_fetch_time") <= run.clock
    return is_due if run.refetch is None else is_due | pc.match_substring_regex(pc.field("url"), run.refetch)


def is_unasked(run: Run) -> pc.Expression:
    """For stored pages: the run was to fetch it, and has not."""
    is_left = is_asked_for(run) & (pc.field("run") != run.number)
    return is_left if run.depth is None else is_left & (pc.field("hops") < run.depth)


def available_from(pages: pa.Table, run: int, clock: float, refetch: str | None = None) -> NDArray[np.float64]:
    """The real time from which each row may be fetched in this run: 0 if it is due, infinity if never.

    The run's clock decides what is due. Retries go by real time, so moving the clock does not bunch them up.
    """
    next_time = pages["next_fetch_time"].to_numpy()
    due = is_open(pages, run) & ((next_time <= clock) | is_forced(pages, refetch))
    return np.where(pages["tries"].to_numpy() > 0, next_time, np.where(due, 0.0, np.inf))


def is_follow_up(urls: pa.Table, is_new: pa.Array) -> NDArray[np.bool_]:
    """A revisit, a retry, a redirect's target or an asset: it follows an earlier request, and costs a run no depth."""
    is_target = mask(pc.is_valid(urls["redirects"]))
    return np.asarray(~mask(is_new) | (urls["tries"].to_numpy() > 0) | is_target | mask(urls["asset"]))


def is_filtered(pages: pa.Table) -> pa.Array:
    """Filters and budgets say which pages are wanted, so sitemaps and assets pass them by. A feed does not."""
    is_page = pc.and_(pc.is_null(pages["sitemap"]), pc.is_null(pages["asset"]))
    return pc.or_(is_page, pc.fill_null(pages["feed"], False))


def is_charged(pages: pa.Table) -> pa.Array:
    """A budget counts the pages that were ever tried. Sitemaps and revisits are free."""
    return pc.and_(pc.is_null(pages["fetch_time"]), is_filtered(pages))


def needs_room(pages: pa.Table) -> pa.Array:
    """Whether a good answer would add a page to the crawl."""
    is_page = pc.and_(pc.is_null(pages["sitemap"]), pc.is_null(pages["asset"]))
    return pc.and_not(is_page, pc.is_in(pages["status"], pa.array(LIVE)))


def is_over_budget(pages: pa.Table, taken_by_host: pa.Array, budget: int) -> NDArray[np.bool_]:
    if not budget:
        return np.zeros(len(pages), bool)
    is_spent = pc.greater_equal(pc.fill_null(taken_by_host, 0), budget)
    return np.asarray(pc.and_(is_charged(pages), is_spent).to_numpy(zero_copy_only=False))


class Verdicts(NamedTuple):
    """For each row. One that is wanted but left out has one of the six reasons."""

    available_from: NDArray[np.float64]  # infinity if it is not wanted, or is left out
    too_deep: NDArray[np.bool_]
    too_far: NDArray[np.bool_]
    over_budget: NDArray[np.bool_]
    rejected: NDArray[np.bool_]
    held: NDArray[np.bool_]
    no_room: NDArray[np.bool_]


@dataclass(frozen=True)
class Eligibility:
    """What a run may fetch. Generate chooses by it, and `frontier` explains by it."""

    run: Run
    settings: Settings
    accepts: Callable[[str, bool], bool] | None = None  # in place of `rejected`; gets a due URL, and if it is a seed
    room: int | None = None  # for how many more pages, if `fetcher.max.pages` is set

    @cached_property
    def schedule(self) -> Schedule:
        return Schedule.from_settings(self.settings, self.run)

    def judge(self, pages: pa.Table, taken_by_host: pa.Array) -> Verdicts:
        times = available_from(pages, self.run.number, self.run.clock, self.run.refetch)
        if self.run.budget:
            is_wanted = is_open(pages, self.run.number) & worth.is_wanted(pages, self.run, self.schedule)
            times = np.where(worth.is_revisit(pages), np.where(is_wanted, 0.0, np.inf), times)
        left = np.isfinite(times)
        if self.run.has_used_rounds:
            left &= mask(pages["asset"])
        elif self.run.has_used_depth:
            left &= is_follow_up(pages, pc.is_null(pages["fetch_time"]))
        rejected = left & mask(pages["rejected"])
        if self.accepts:
            checked = left & mask(is_filtered(pages))
            rejected[checked] = [
                not self.accepts(*row) for row in batches.rows(pages.select(["url", "seed"]).filter(checked))
            ]
        left &= ~rejected
        held = left & mask(pc.is_valid(pages["held"])) & (self.settings.scope.most_alike > 0)
        left &= ~held
        hops = pages["hops"].to_numpy()
        too_deep = left & (hops >= (self.run.depth or np.inf)) & ~mask(pages["asset"])
        left &= ~too_deep
        too_far = left & (hops > self.settings.scope.max_hops)
        left &= ~too_far
        over_budget = left & is_over_budget(pages, taken_by_host, self.settings.scope.host_budget)
        left &= ~over_budget
        no_room = left & (mask(needs_room(pages)) if self.room == 0 else False)
        return Verdicts(
            np.where(left & ~no_room, times, np.inf), too_deep, too_far, over_budget, rejected, held, no_room
        )


def entries(pages: pa.Table, refetch: str | None) -> pa.Table:
    """The columns of a fetch list. A forced URL is downloaded whole, whatever the server says of it."""

    def only(mask: pa.Array, name: str) -> pa.Array:
        return pc.if_else(mask, pages[name], batches.nulls_like(pages[name]))

    is_live = pc.is_in(pages["status"], pa.array(LIVE))
    may_ask = pc.and_(is_live, pa.array(~is_forced(pages, refetch)))
    columns = {
        **{name: pages[name] for name in _CARRIED},
        **{name: only(is_live if name == "signature" else may_ask, name) for name in _OF_LIVE_COPY},
        "copy_file": only(is_live, "warc_file"),
        "copy_offset": only(is_live, "warc_offset"),
        **{name: only(is_live, name) for name in ("text_file", "text_row")},
        "refetch": pc.or_(pc.is_valid(pages["signature"]), pc.equal(pages["status"], Status.REDIRECT.value)),
        "is_new": pc.is_null(pages["fetch_time"]),
    }
    return pa.table(columns)
