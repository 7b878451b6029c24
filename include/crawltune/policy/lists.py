"""Seeds and lists: the pages on which new pages turn up, and which are therefore looked at often."""

from __future__ import annotations

from collections.abc import Container, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crawltune.model.page import LIVE, Status
from crawltune.model.values import DAY
from crawltune.policy.schedule import Schedule
from crawltune.support.columns import Mask, Numbers, is_set, mask, numbers

COLUMNS = ("status", "seed", "asset", "own_interval", "watch_until", "failed_runs", "tries")
WATCHED = 30 * DAY  # after it has brought a new page, a list is looked at in every run for so long
PATIENCE = 4  # and from then on, it waits this fraction of the time that has passed
LEAST_LEADS = 2  # a page that has led to so many is a list
_HASH_BITS = 32


def is_healthy(pages: pa.Table) -> Mask:
    """It is live, and its last request did not fail."""
    return has_answered(pages) & mask(pc.is_in(pages["status"], pa.array(LIVE)))


def has_answered(pages: pa.Table) -> Mask:
    """With a page or a redirect, at its last request."""
    has_failed = (pages["failed_runs"].to_numpy() > 0) | (pages["tries"].to_numpy() > 0)
    return np.asarray(mask(pc.is_in(pages["status"], pa.array([*LIVE, Status.REDIRECT]))) & ~has_failed)


def next_look(pages: pa.Table, visit: Numbers, schedule: Schedule) -> Numbers:
    """Infinity for a page that is neither a seed nor a list, or whose seed line gives its interval."""
    if schedule.list_wait is None:
        return np.full(len(pages), np.inf)
    idle = np.where(mask(pages["seed"]), 0.0, visit - numbers(pages["watch_until"], -np.inf))
    is_watched = has_answered(pages) & ~is_set(pages["own_interval"]) & ~is_set(pages["asset"])
    return np.where(is_watched, visit + np.maximum(idle / PATIENCE, schedule.list_wait), np.inf)


def may_be_section(leads: Numbers, hops: Numbers) -> Mask:
    """Going by the pages that its first copy has led to. Far from a seed, it takes many."""
    return (leads > hops**2) & (hops > 0)


def shares_items(url: str, links: Iterable[str], other_links: Container[str]) -> bool:
    """Whether it links to some of the items that another list does, as a section does to the front page's stories."""
    depth = url.rstrip("/").count("/")
    return sum(link in other_links and link.rstrip("/").count("/") > depth for link in links) >= LEAST_LEADS


def finder_keys(hashes: pa.Array, hops: pa.Array, is_revisit: pa.Array) -> pa.Array:
    """Of the pages that link to a new URL in one round, the one with the least key has found it.

    That is the one nearest to a seed, so a box of recent posts on every article makes none of them a list.
    """
    rank = pc.add(pc.multiply(hops.cast(pa.int64()), 2), is_revisit.cast(pa.int64()))
    return pc.bit_wise_or(pc.shift_left(rank, _HASH_BITS), hashes)


def from_finder_keys(keys: pa.Array) -> dict[str, pa.Array]:
    is_later = pc.not_equal(pc.bit_wise_and(keys, 1 << _HASH_BITS), 0)
    return {"found_on": pc.bit_wise_and(keys, (1 << _HASH_BITS) - 1), "found_later": is_later}
