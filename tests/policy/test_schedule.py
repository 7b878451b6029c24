import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawltune.config import load_settings
from crawltune.model.fetching import Outcome
from crawltune.model.run import Run
from crawltune.policy.schedule import Schedule
from tests.policy.test_transitions import DAY, OLD_COPY, after, stored

NUTCH = {"db.fetch.schedule.class": "adaptive"}


def scheduled(interval):
    return Schedule.from_settings(load_settings(None, NUTCH), Run(1, "", 0.0, interval=interval))


@pytest.mark.parametrize(
    ("given_settings", "page", "signature", "days"),
    [
        (NUTCH, {}, OLD_COPY["signature"], 42),
        (NUTCH, {}, "other", 24),
        ({"db.fetch.schedule.adaptive.dec_rate": 0.5}, {}, "other", 15),
        (NUTCH, {"fixed_interval": True}, "other", 30),
        (NUTCH, {"fetch_interval": 80 * DAY}, OLD_COPY["signature"], 90),
        ({"db.fetch.schedule.class": "fixed"}, {}, "other", 30),
        ({"db.fetch.schedule.class": "org.apache.nutch.crawl.DefaultFetchSchedule"}, {}, "other", 30),
    ],
)
def test_the_next_interval(given_settings, page, signature, days):
    schedule = Schedule.from_settings(load_settings(None, given_settings))
    new = after(stored("fetched", **page), "success", schedule, signature=signature)
    assert new.fetch_interval == pytest.approx(days * DAY)


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.floats(60, 90 * DAY),
    st.none() | st.tuples(st.floats(0, 1e9), st.floats(1, 400 * DAY)),
    st.lists(st.tuples(st.sampled_from([each for each in Outcome if each != Outcome.DEFERRED]), st.sampled_from("ab"))),
)
def test_the_next_visit_is_in_the_future_and_within_bounds(interval, tick, visits):
    schedule = scheduled(tick and (tick[0], sum(tick)))
    page, now = stored("unfetched", fetch_interval=interval), 1.7e9
    for outcome, signature in visits:
        page = after(page, outcome, schedule, signature=signature, time=now)
        assert now < page.next_fetch_time <= now + 90 * DAY
        assert 60 <= page.fetch_interval <= 90 * DAY
        now = page.next_fetch_time


@pytest.mark.parametrize("days_late", [0, 9])
def test_a_daily_page_is_due_at_the_first_tick_after_its_fetch(days_late):
    schedule = scheduled((0, DAY))
    last_tick = (1 + days_late) * DAY
    assert last_tick + 600 < schedule.revisit(last_tick + 600, DAY) <= last_tick + DAY
