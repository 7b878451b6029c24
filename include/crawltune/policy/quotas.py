"""Host quotas: a round lasts as long as its slowest host, so slow hosts give places to quick ones."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from crawltune.model.profile import HostGroup, HostGroups, Pace

SMALL_ROUND = 32  # URLs. Up to so many cost less than what prepares a round: its commits, its tuning, spare workers
UNKNOWN_LATENCY = 0.05
OWN_LATENCY = 0.01  # so much of it may be the crawler's own work
URL_SECONDS = 0.003  # of CPU, to fetch and parse a usual page
CHANCE_FACTOR = 3  # by so much one answer may be slower than the usual one, and say nothing of its host
MOST_PATIENCE = 20  # a round that is cut still lasts so many times what another costs. The first rounds last less
LEAST_GAIN = 3  # the longest queue is shortened by so many times that cost, or not at all


def lateness(host_ranks: NDArray[np.int64], costs: NDArray[np.float64], seconds: float) -> NDArray[np.float64]:
    """0 for a URL that its host will reach within `seconds`, and otherwise when it will be done.

    Taking URLs by lateness, then by score, fills a round with the best that fit the time, and then with those that
    lengthen it least. It only reorders, so a round has as many URLs as without it. A host's first is never late.
    """
    finish = (host_ranks + 1) * costs
    return np.where((host_ranks == 0) | (finish <= seconds), 0.0, finish)


def leaves_cores_idle(groups: HostGroups, cores: int) -> bool:
    """Whether a round waits for its slowest host for much of what its URLs cost the cores."""
    longest = max((urls * (latency + delay - OWN_LATENCY) for _, urls, _, latency, delay, _ in groups), default=0.0)
    return 2 * longest > URL_SECONDS * sum(hosts * urls for hosts, urls, *_ in groups) / cores


def steadied(latencies: NDArray[np.float64], rounds_done: int) -> NDArray[np.float64]:
    """After one round, a host's latency is that of a single answer, which may have waited for a handshake or for us.

    A host that is wrongly taken for slow gets fewer places, and then holds up the last rounds alone.
    """
    usual = np.median(latencies)
    is_chance = (rounds_done <= 1) & (latencies < CHANCE_FACTOR * usual)
    return np.where(is_chance, np.minimum(latencies, usual), latencies)


def even_quotas(
    urls: NDArray[np.int64], costs: NDArray[np.float64], may_grow: NDArray[np.bool_], pace: Pace, rounds_done: int
) -> NDArray[np.int64]:
    """How many of its `urls` each host is asked for, so that none that `may_grow` runs dry long before the round ends.

    Only the next round can give such a host the links that it has found. It is no use ending before the cores do.
    """
    queues = urls * costs
    if not may_grow.any():
        return urls
    patience = min(MOST_PATIENCE, 2 + 2 * rounds_done)
    seconds = max(queues[may_grow].min(), patience * pace.round_seconds, costs.max())  # every host is asked once
    while queues.max() - seconds > LEAST_GAIN * pace.round_seconds:
        quotas = np.clip(np.round(seconds / np.maximum(costs, 1e-9)), 1, urls).astype(np.int64)
        computing = URL_SECONDS * quotas.sum() / pace.cores
        if computing <= 1.05 * seconds:
            return quotas
        seconds = computing
    return urls


def host_groups(hosts: Iterable[tuple[int, int, float, float, bool]]) -> list[HostGroup]:
    """Groups hosts by their figures to two digits, so that a profile stays small however many there are."""
    groups = Counter(
        HostGroup(1, _rough(urls), _rough(plain), _rough(latency), _rough(delay), robots)
        for urls, plain, latency, delay, robots in hosts
    )
    return [group._replace(hosts=count) for group, count in sorted(groups.items())]


def _rough(value: float) -> float:
    return float(f"{value:.2g}")
