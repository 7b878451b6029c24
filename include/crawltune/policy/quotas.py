"""Host quotas: a round lasts as long as its slowest host, so slow hosts give places to quick ones."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from crawltune.model.profile import HostGroup

UNKNOWN_LATENCY = 0.05


def lateness(host_ranks: NDArray[np.int64], costs: NDArray[np.float64], seconds: float) -> NDArray[np.float64]:
    """0 for a URL that its host will reach within `seconds`, and otherwise when it will be done.

    Taking URLs by lateness, then by score, fills a round with the best that fit the time, and then with those that
    lengthen it least. It only reorders, so a round has as many URLs as without it. A host's first is never late.
    """
    finish = (host_ranks + 1) * costs
    return np.where((host_ranks == 0) | (finish <= seconds), 0.0, finish)


def host_groups(hosts: Iterable[tuple[int, int, float, float, bool]]) -> list[HostGroup]:
    """Groups hosts by their figures to two digits, so that a profile stays small however many there are."""
    groups = Counter(
        HostGroup(1, _rough(urls), _rough(plain), _rough(latency), _rough(delay), robots)
        for urls, plain, latency, delay, robots in hosts
    )
    return [group._replace(hosts=count) for group, count in sorted(groups.items())]


def _rough(value: float) -> float:
    return float(f"{value:.2g}")
