"""Estimating how often a page changes, what a visit is worth, and the forecast."""

import numpy as np
import pytest

from crawltune.config import load_settings
from crawltune.model.freshness import Forecast
from crawltune.model.host import Host
from crawltune.model.page import Page
from crawltune.model.values import DAY
from crawltune.policy import forecast, hints, rates
from crawltune.policy.hints import Findings
from crawltune.policy.schedule import Schedule
from crawltune.policy.worth import worth
from crawltune.storage.records import to_table

SCHEDULE = Schedule.from_settings(load_settings())


def unknown(count):
    zeros = np.zeros(count)
    return rates.Estimates(zeros, zeros, np.full(count, 1 / (30 * DAY)), zeros, zeros)


def known(per_day):
    watched = np.full(len(per_day), 1e9 * DAY)
    return unknown(len(per_day))._replace(seen=np.asarray(per_day) * 1e9, watched=watched)


@pytest.mark.parametrize("days_between_changes", [3, 10, 40])
def test_the_estimate_nears_the_true_rate(days_between_changes):
    chance = np.random.default_rng(days_between_changes)
    pages, now = unknown(400), np.zeros(400)
    for _ in range(200):
        gap = chance.uniform(0.5, 2.5, 400)
        now = now + gap * DAY
        pages = pages.after_visit(now, 1.0 * (chance.poisson(gap / days_between_changes) > 0), 90 * DAY)
    assert pages.rate.mean() * DAY == pytest.approx(1 / days_between_changes, rel=0.1)


def test_no_sequence_of_clocks_breaks_an_estimate():
    chance = np.random.default_rng(1)
    pages = unknown(1000)._replace(doubt=chance.choice([0, 0.5, hints.MOST_DOUBT], 1000))
    for _ in range(30):
        now = chance.choice([0, 1e-3, 1, DAY, -DAY, 36_500 * DAY], 1000) + pages.visit
        values = worth(pages, float(now[0]), DAY, 90 * DAY)
        pages = pages.after_visit(now, chance.integers(2, size=1000) * 1.0, 90 * DAY)
        assert (np.isfinite(values) & (values >= 0)).all()
        assert ((pages.rate > 1 / (3650 * DAY)) & (pages.rate < 1)).all()


def test_a_change_that_a_hint_explains_is_not_the_pages_own():
    pages = unknown(2)._replace(doubt=np.array([0.0, hints.MOST_DOUBT]))
    own, explained = pages.after_visit(np.full(2, DAY), np.ones(2), 90 * DAY).seen
    assert own == 1
    assert explained < 0.05


@pytest.mark.parametrize("days", [2, 24, 30, 42, 90])
def test_a_page_of_an_earlier_release_starts_from_its_interval(days):
    pages = to_table(Page, [Page("http://example.org/", fetch_time=1.0, fetch_interval=days * DAY)])
    rate = rates.estimates(pages, SCHEDULE).rate
    assert rates.intervals(pages["url"], rate, np.array([np.inf]), SCHEDULE) == pytest.approx(days * DAY)


def test_visiting_what_is_worth_most_reaches_the_published_optimum():
    """Cho and Garcia-Molina's five pages, with five visits a day."""
    pages, step = known([1, 2, 3, 4, 5]), DAY / 200
    ages = np.arange(1, 4000) * step
    values = np.array([worth(pages, age, 1.0, np.inf) for age in ages])

    def visits(price):
        return np.where(values.max(axis=0) > price, DAY / ages[(values > price).argmax(axis=0)], 0.0)

    best = min(map(visits, np.linspace(0.15, 0.25, 2000)), key=lambda each: abs(each.sum() - 5))
    assert best == pytest.approx([1.15, 1.36, 1.35, 1.14, 0], abs=0.03)


@pytest.mark.parametrize("budget", [30, 150])
def test_the_forecast_for_a_budget_is_what_that_budget_gives(budget):
    chance = np.random.default_rng(budget)
    pages = known(np.exp(chance.normal(-3.5, 1.5, 600)))
    bands = forecast.joined(forecast.bands_of(pages.rate, np.ones(600)))
    (expected,) = forecast.shares_for(Forecast(2, 0.0, DAY, bands, 0, 0.0, 0), [budget])
    is_stale, shares = np.zeros(600, bool), []
    for day in range(1, 400):
        is_stale |= chance.poisson(pages.rate * DAY) > 0
        chosen = np.argsort(-worth(pages, day * DAY, DAY, np.inf))[:budget]
        is_stale[chosen] = False
        pages = pages._replace(visit=np.where(np.isin(np.arange(600), chosen), day * DAY, pages.visit))
        shares.append(1 - is_stale.mean())
    assert np.mean(shares[100:]) == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize(
    ("findings", "is_edit"),
    [
        ((40, 2.0, 38), True),
        ((40, 2.0, 8), False),
        ((40, 30.0, 38), False),
        ((4, 0.1, 4), False),
        ((900, 9.0, 60), False),
    ],
)
def test_a_site_wide_edit_changes_many_more_pages_than_were_predicted(findings, is_edit):
    assert bool(hints.edited_share(Findings(*findings))) == is_edit


def test_dates_lose_their_say_and_regain_it():
    def has_say(host):
        return hints.date_precision(host.dates_checked, host.dates_true) >= hints.SAY

    assert has_say(hints.after_dates(Host("a"), Findings(3, 0.0, 0)))
    assert not has_say(liar := hints.after_dates(Host("a"), Findings(5000, 0.0, 20)))
    assert has_say(hints.after_dates(liar, Findings(2, 0.0, 2)))
