"""The share of copies that are expected to be current, now and with other budgets."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from crawltune.model.freshness import Forecast, RateBand
from crawltune.support.columns import Numbers

_BANDS_PER_DOUBLING = 4
_RUNS_BETWEEN_VISITS = np.array(sorted(set(np.geomspace(1, 1e6, 120).round())))  # `np.unique` is slow to load
_PRICES = np.geomspace(1e-7, 1e7, 281)


def bands_of(rates: Numbers, fresh: Numbers) -> Iterator[RateBand]:
    steps, places = np.unique(np.round(np.log2(rates) * _BANDS_PER_DOUBLING), return_inverse=True)
    for step, pages, current in zip(steps, np.bincount(places), np.bincount(places, fresh), strict=True):
        yield RateBand(float(2 ** (step / _BANDS_PER_DOUBLING)), int(pages), float(current))


def joined(bands: Iterable[RateBand]) -> list[RateBand]:
    sums: dict[float, RateBand] = {}
    for rate, pages, current in sorted(bands):
        before = sums.get(rate, RateBand(rate, 0, 0.0))
        sums[rate] = RateBand(rate, before.pages + pages, before.current + current)
    return list(sums.values())


def fresh_share(forecast: Forecast, now: float) -> float:
    since = max(0.0, now - forecast.time)
    return sum(band.current * math.exp(-band.rate * since) for band in forecast.bands) / forecast.pages


def shares_for(forecast: Forecast, budgets: Sequence[int]) -> list[float]:
    """The share that is current after a run, in the long run, if each run spends so many revisits at their best."""
    rates, pages, _ = np.array(forecast.bands).T
    runs = _RUNS_BETWEEN_VISITS[:, None]
    changes = rates * forecast.period
    fresh = np.expm1(-changes * runs) / np.expm1(-changes) / runs  # for each band, if it is visited that seldom
    best = (fresh - _PRICES[::-1, None, None] / runs).argmax(axis=1)  # for each price and band
    requests = (pages / _RUNS_BETWEEN_VISITS[best]).sum(axis=1)
    shares = (pages * fresh[best, np.arange(len(rates))]).sum(axis=1) / pages.sum()
    return [float(each) for each in np.interp(budgets, [*requests, pages.sum()], [*shares, 1.0])]
