"""How current a crawl's copies are, and what other budgets would buy."""

from __future__ import annotations

from typing import TypedDict

from crawltune.model.freshness import Forecast
from crawltune.policy.forecast import fresh_share, shares_for
from crawltune.support.words import counted, duration

_FRACTIONS = (0.02, 0.05, 0.1, 0.25, 0.5)  # of the pages, as budgets
_BAR = 40


class Option(TypedDict):
    revisit: int
    current: float


class RunCheck(TypedDict):
    """The model's test in one run."""

    run: int
    visits: int
    predicted: float
    found: int


class Freshness(TypedDict):
    """Part of what `status --json` prints."""

    pages: int
    current: float  # the share of their copies, now
    after_run: float  # and at the end of the last run that revisited any
    period: float
    revisit: int | None  # that run's budget
    budgets: list[Option]
    runs: list[RunCheck]  # the latest first


def percent(share: float) -> str:
    """Never a whole 100%, which no estimate can promise."""
    return f"{min(share, 0.999):.1%}"


def options(forecast: Forecast, budgets: set[int]) -> list[Option]:
    ordered = sorted({min(each, forecast.pages + forecast.overhead) for each in budgets if each > forecast.overhead})
    shares = shares_for(forecast, [each - forecast.overhead for each in ordered])
    return [{"revisit": budget, "current": round(share, 4)} for budget, share in zip(ordered, shares, strict=True)]


def freshness(latest_first: list[Forecast], now: float) -> Freshness | None:
    """None until a run has revisited pages, since nothing is known of their changes before that."""
    if not latest_first:
        return None
    last = latest_first[0]
    budgets = {int(float(f"{max(1, fraction * last.pages):.2g}")) for fraction in _FRACTIONS}
    budgets |= {last.budget or 0, last.pages + last.overhead}
    return {
        "pages": last.pages,
        "current": round(fresh_share(last, now), 4),
        "after_run": round(fresh_share(last, last.time), 4),
        "period": last.period,
        "revisit": last.budget,
        "budgets": options(last, budgets),
        "runs": [
            {"run": each.run, "visits": each.visits, "predicted": round(each.predicted, 1), "found": each.found}
            for each in latest_first
        ],
    }


def _test(visits: int, predicted: float, found: int) -> str:
    return f"Of {counted(visits, 'page')} compared, {found:,} had changed, against {predicted:,.1f} predicted"


def summary_lines(forecast: Forecast) -> list[str]:
    share = percent(fresh_share(forecast, forecast.time))
    test = _test(forecast.visits, forecast.predicted, forecast.found)
    lines = [f"Freshness: {share} of the copies are expected to be current. {test}."]
    spent = forecast.budget or forecast.visits
    if forecast.visits < forecast.pages and (others := options(forecast, {spent // 2, spent, 2 * spent})):
        listed = ", ".join(f"{percent(each['current'])} for {each['revisit']:,}" for each in others)
        lines.append(f"With a run every {duration(forecast.period)}, a --revisit budget would settle at {listed}.")
    return lines


def status_lines(state: Freshness) -> list[str]:
    lines = [
        f"{percent(state['current'])} of the copies are expected to be current now, "
        f"and {percent(state['after_run'])} were after run {state['runs'][0]['run']}.",
        f"Current after each run in the long run, with a run every {duration(state['period'])}:",
    ]
    for each in state["budgets"]:
        bar = "#" * round(_BAR * each["current"])
        lines.append(f"  --revisit {each['revisit']:<10}{bar:<{_BAR}} {percent(each['current']):>6}")
    return lines + [
        f"Run {run['run']}: {_test(run['visits'], run['predicted'], run['found'])}." for run in state["runs"]
    ]
