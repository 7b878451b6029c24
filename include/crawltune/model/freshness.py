"""How current a crawl's copies are expected to be, as of the end of a run."""

from __future__ import annotations

from typing import NamedTuple

from msgspec import Struct


class RateBand(NamedTuple):
    """Pages that change about equally often."""

    rate: float  # changes a second
    pages: int
    current: float  # how many of their copies are expected to be


class Forecast(Struct):
    run: int
    time: float  # the true one
    period: float  # since the run before it
    bands: list[RateBand]
    visits: int  # of stored pages, in this run
    predicted: float  # how many of those were expected to find a change,
    found: int  # and how many did
    budget: int | None = None
    overhead: int = 0  # what it spent on other URLs, such as sitemaps

    @property
    def pages(self) -> int:
        return sum(band.pages for band in self.bands)
