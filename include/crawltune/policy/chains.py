"""How far a fetch may follow `rel=next` at once, so that a long listing does not take a round for each page."""

from __future__ import annotations

from crawltune.config import Settings
from crawltune.model.fetching import FetchEntry
from crawltune.model.host import Host
from crawltune.model.run import Run
from crawltune.urls.homes import is_part

LEAST_HOPS = 4  # manuals link each page to the next too, but their contents lead there sooner
MOST_LISTED = 64  # of a host. With more, its round is worth its cost
MOST_STEPS = 100


def spare_places(run: Run, listed: int, hosts: int, room: int | None) -> int:
    """For each host of a round, the pages that it may fetch beyond its list. Counted rounds get none."""
    limit = run.top_n if room is None else min(run.top_n, room)
    return 0 if run.rounds is not None else max(0, limit - listed) // max(1, hosts)


def places_for_each(host: Host, listed: int, spare: int, settings: Settings) -> int:
    """Of the pages that a host has `listed`, how many each may lead on to."""
    is_whole = host.in_scope and (host.seed or not is_part(host.homes))
    if listed > MOST_LISTED or host.outage or not (is_whole or settings.scope.reach == "anywhere"):
        return 0
    if settings.rounds.host_cap > 0:
        spare = min(spare, settings.rounds.host_cap - listed)
    if settings.scope.host_budget:
        spare = min(spare, settings.scope.host_budget - host.pages - listed)
    return max(0, spare) // listed


def hops_left(entry: FetchEntry, run: Run, max_hops: int) -> int:
    """Below 0 if it lies too far itself."""
    return (max_hops if run.depth is None else min(max_hops, run.depth - 1)) - entry.hops


def steps_from(entry: FetchEntry, places: int, run: Run, max_hops: int) -> int:
    """A chain grows by half at most, since only the end of a round can tell that it is a trap."""
    if not entry.is_new or entry.hops < LEAST_HOPS or entry.asset or entry.sitemap:
        return 0
    return max(0, min(places, entry.hops // 2, MOST_STEPS, hops_left(entry, run, max_hops)))
