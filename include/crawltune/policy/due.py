"""Which rows of the `webpage` table a run may fetch, from when, and what the fetch must know of them."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crawltune.policy.outcomes import LIVE, Status

_CARRIED = ("url", "host", "cash", "seed", "hops", "tries", "sitemap", "redirects")
_OF_LIVE_COPY = ("signature", "etag", "last_modified")
COLUMNS = (*_CARRIED, *_OF_LIVE_COPY, "status", "fetch_time", "next_fetch_time", "run")


def is_open(pages: pa.Table, run: int) -> NDArray[np.bool_]:
    """False for a row that this run is done with. That is what makes every run end."""
    tried = pc.fill_null(pages["run"], -1).to_numpy() == run
    return np.asarray(~tried | (pages["tries"].to_numpy() > 0))


def is_forced(pages: pa.Table, refetch: str | None) -> NDArray[np.bool_]:
    """`refetch` is a pattern for the URLs that the user wants fetched, due or not."""
    if refetch is None:
        return np.zeros(len(pages), bool)
    return np.asarray(pc.match_substring_regex(pages["url"], refetch).to_numpy(zero_copy_only=False))


def available_from(pages: pa.Table, run: int, clock: float, refetch: str | None = None) -> NDArray[np.float64]:
    """The real time from which each row may be fetched in this run: 0 if it is due, infinity if never.

    The run's clock decides what is due. Retries go by real time, so moving the clock does not bunch them up.
    """
    next_time = pages["next_fetch_time"].to_numpy()
    due = is_open(pages, run) & ((next_time <= clock) | is_forced(pages, refetch))
    return np.where(pages["tries"].to_numpy() > 0, next_time, np.where(due, 0.0, np.inf))


def is_charged(pages: pa.Table) -> pa.Array:
    """A budget counts the pages that were ever tried. Sitemaps and revisits are free."""
    return pc.and_(pc.is_null(pages["fetch_time"]), pc.is_null(pages["sitemap"]))


def is_over_budget(pages: pa.Table, taken_by_host: pa.Array, budget: int) -> NDArray[np.bool_]:
    if not budget:
        return np.zeros(len(pages), bool)
    is_spent = pc.greater_equal(pc.fill_null(taken_by_host, 0), budget)
    return np.asarray(pc.and_(is_charged(pages), is_spent).to_numpy(zero_copy_only=False))


def entries(pages: pa.Table, refetch: str | None) -> dict[str, pa.Array]:
    """The columns of a fetch list. A forced URL is downloaded whole, whatever the server says of it."""
    is_live = pc.is_in(pages["status"], pa.array([status.value for status in LIVE]))
    may_ask = pc.and_(is_live, pa.array(~is_forced(pages, refetch)))
    return {
        **{name: pages[name] for name in _CARRIED},
        **{name: pc.if_else(is_live if name == "signature" else may_ask, pages[name], None) for name in _OF_LIVE_COPY},
        "refetch": pc.or_(pc.is_valid(pages["signature"]), pc.equal(pages["status"], Status.REDIRECT.value)),
        "is_new": pc.is_null(pages["fetch_time"]),
    }
