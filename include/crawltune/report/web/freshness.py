"""The overview's figures of freshness: a plot of what budgets would buy, and predicted against found changes."""

from __future__ import annotations

import time
from itertools import islice
from typing import Any, NamedTuple

from crawltune.report.freshness import Option, freshness, percent
from crawltune.storage.fs import Files
from crawltune.storage.history.forecasts import forecasts
from crawltune.support.words import duration

LISTED_RUNS = 10


class Point(NamedTuple):
    """`x` and `y` run from 0 to 1."""

    x: float
    y: float
    revisit: int
    current: str


def _points(budgets: list[Option], low: float) -> list[Point]:
    """Each budget is about twice the one before, so they stand at equal distances."""
    steps = max(1, len(budgets) - 1)
    return [
        Point(n / steps, (each["current"] - low) / (1 - low), each["revisit"], percent(each["current"]))
        for n, each in enumerate(budgets)
    ]


def freshness_figures(files: Files) -> dict[str, Any]:
    if not (state := freshness(list(islice(forecasts(files), LISTED_RUNS)), time.time())):
        return {"fresh": None}
    low = min(0.9, int(10 * min(each["current"] for each in state["budgets"])) / 10)
    return {
        "fresh": {
            "current": percent(state["current"]),
            "after_run": percent(state["after_run"]),
            "period": duration(state["period"]),
            "low": f"{low:.0%}",
            "revisit": state["revisit"],
            "points": _points(state["budgets"], low),
            "runs": state["runs"],
            "most": max(1, *(max(run["predicted"], run["found"]) for run in state["runs"])),
        }
    }
