from itertools import product

import pytest
from msgspec import structs

from crawltune.config import Settings
from crawltune.model.failure import FailureKind
from crawltune.model.fetching import Outcome
from crawltune.model.page import LIVE, Page, Status
from crawltune.model.parsed import FetchEvent, Note
from crawltune.policy.schedule import Schedule
from crawltune.policy.transitions import COPY_COLUMNS, after_confirming, after_fetch, after_note

DAY = 86_400
EARLIER, NOW, RUN = 500.0, 1000.0, 7
INTERVAL, GONE_INTERVAL, TRY_DELAY, RUN_DELAY = 30 * DAY, 90 * DAY, 2.0, 3600.0
SCHEDULE = Schedule(gone_interval=GONE_INTERVAL, tries=2, try_delay=TRY_DELAY, failed_runs=3, run_delay=RUN_DELAY)
OLD_COPY, NEW_COPY = ({name: f"{age} {name}" for name in COPY_COLUMNS} | {"sitemap": None} for age in ("old", "new"))
OLD_TARGET, NEW_TARGET = "http://a.test/old", "http://a.test/new"

# fmt: off
TRANSITIONS = [
    # stored        outcome        new status     next visit in  tries  change_time  redirect_to
    ("unfetched",   "success",     "fetched",     INTERVAL,      0,     NOW,         None),
    ("unfetched",   "notmodified", "unfetched",   TRY_DELAY,     1,     EARLIER,     None),
    ("unfetched",   "redirect",    "redirect",    INTERVAL,      0,     EARLIER,     NEW_TARGET),
    ("unfetched",   "gone",        "gone",        DAY / 2,       0,     EARLIER,     None),
    ("unfetched",   "blocked",     "blocked",     DAY,           0,     EARLIER,     None),
    ("unfetched",   "retry",       "unfetched",   TRY_DELAY,     1,     EARLIER,     None),
    ("unfetched",   "deferred",    "unfetched",   0,             0,     EARLIER,     None),

    ("fetched",     "success",     "fetched",     INTERVAL,      0,     NOW,         None),
    ("fetched",     "notmodified", "notmodified", INTERVAL,      0,     EARLIER,     None),
    ("fetched",     "redirect",    "redirect",    INTERVAL,      0,     NOW,         NEW_TARGET),
    ("fetched",     "gone",        "gone",        DAY / 2,       0,     NOW,         None),
    ("fetched",     "blocked",     "blocked",     DAY,           0,     NOW,         None),
    ("fetched",     "retry",       "fetched",     TRY_DELAY,     1,     EARLIER,     None),
    ("fetched",     "deferred",    "fetched",     0,             0,     EARLIER,     None),

    ("notmodified", "success",     "fetched",     INTERVAL,      0,     NOW,         None),
    ("notmodified", "notmodified", "notmodified", INTERVAL,      0,     EARLIER,     None),
    ("notmodified", "redirect",    "redirect",    INTERVAL,      0,     NOW,         NEW_TARGET),
    ("notmodified", "gone",        "gone",        DAY / 2,       0,     NOW,         None),
    ("notmodified", "blocked",     "blocked",     DAY,           0,     NOW,         None),
    ("notmodified", "retry",       "notmodified", TRY_DELAY,     1,     EARLIER,     None),
    ("notmodified", "deferred",    "notmodified", 0,             0,     EARLIER,     None),

    ("redirect",    "success",     "fetched",     INTERVAL,      0,     NOW,         None),
    ("redirect",    "notmodified", "redirect",    TRY_DELAY,     1,     EARLIER,     OLD_TARGET),
    ("redirect",    "redirect",    "redirect",    INTERVAL,      0,     EARLIER,     NEW_TARGET),
    ("redirect",    "gone",        "gone",        DAY / 2,       0,     EARLIER,     None),
    ("redirect",    "blocked",     "blocked",     DAY,           0,     EARLIER,     None),
    ("redirect",    "retry",       "redirect",    TRY_DELAY,     1,     EARLIER,     OLD_TARGET),
    ("redirect",    "deferred",    "redirect",    0,             0,     EARLIER,     OLD_TARGET),

    ("gone",        "success",     "fetched",     INTERVAL,      0,     NOW,         None),
    ("gone",        "notmodified", "gone",        TRY_DELAY,     1,     EARLIER,     None),
    ("gone",        "redirect",    "redirect",    INTERVAL,      0,     EARLIER,     NEW_TARGET),
    ("gone",        "gone",        "gone",        DAY / 2,       0,     EARLIER,     None),
    ("gone",        "blocked",     "blocked",     DAY,           0,     EARLIER,     None),
    ("gone",        "retry",       "gone",        TRY_DELAY,     1,     EARLIER,     None),
    ("gone",        "deferred",    "gone",        0,             0,     EARLIER,     None),

    ("blocked",     "success",     "fetched",     INTERVAL,      0,     NOW,         None),
    ("blocked",     "notmodified", "blocked",     TRY_DELAY,     1,     EARLIER,     None),
    ("blocked",     "redirect",    "redirect",    INTERVAL,      0,     EARLIER,     NEW_TARGET),
    ("blocked",     "gone",        "gone",        DAY / 2,       0,     EARLIER,     None),
    ("blocked",     "blocked",     "blocked",     DAY,           0,     EARLIER,     None),
    ("blocked",     "retry",       "blocked",     TRY_DELAY,     1,     EARLIER,     None),
    ("blocked",     "deferred",    "blocked",     0,             0,     EARLIER,     None),
]
# fmt: on


def stored(status, **changes):
    page = {"status": status, "tries": 0, "failed_runs": 0, "run": RUN - 1, "cash": 1.0, "score": 3.0}
    page |= {"fetch_interval": INTERVAL, "fetch_time": EARLIER, "change_time": EARLIER, "next_fetch_time": NOW}
    page |= {"http_status": None, "error": None, "redirect_to": OLD_TARGET if status == "redirect" else None}
    page |= {"fixed_interval": None, "listed_time": None}
    return Page("http://a.test/", **page | ({} if status == "unfetched" else OLD_COPY) | changes)


def after(page, outcome, schedule=SCHEDULE, **changes):
    event = {"outcome": outcome, "time": NOW, "http_status": None, "error": None, "not_before": None}
    event |= {"cash_passed": 0.0, "redirect_to": NEW_TARGET if outcome == "redirect" else None}
    event |= NEW_COPY if outcome == "success" else dict.fromkeys(COPY_COLUMNS)
    return after_fetch(page, FetchEvent(page.url, **event | changes), RUN, schedule)


def copy_of(page):
    return {name: getattr(page, name) for name in COPY_COLUMNS}


def test_the_table_has_every_status_with_every_outcome():
    assert sorted(row[:2] for row in TRANSITIONS) == sorted(product(Status, Outcome))


@pytest.mark.parametrize("row", TRANSITIONS, ids=lambda row: f"{row[0]}-{row[1]}")
def test_transition(row):
    status, outcome, *expected = row
    page = stored(status)
    new = after(page, outcome, http_status=404)
    assert bool(new.loss) == (status in LIVE and outcome in ("redirect", "gone", "blocked"))
    if new.loss:
        assert (new.status, new.change_time, new.next_fetch_time) == (status, EARLIER, NOW + RUN_DELAY)
        new = after_confirming(new, NOW, SCHEDULE)
    assert [
        new.status,
        new.next_fetch_time - NOW,
        new.tries,
        new.change_time,
        new.redirect_to,
    ] == expected
    assert copy_of(new) == (NEW_COPY if outcome == "success" else copy_of(page))
    assert new.fetch_time == (EARLIER if outcome in ("blocked", "deferred") else NOW)
    assert new.run == (RUN - 1 if outcome == "deferred" else RUN)
    assert (new.cash, new.score, new.fetch_interval) == (1.0, 3.0, INTERVAL)
    assert page == stored(status)


@pytest.mark.parametrize(
    ("status", "expected", "change_time"),
    [
        ("fetched", "notmodified", EARLIER),
        ("notmodified", "notmodified", EARLIER),
        ("redirect", "fetched", NOW),
        ("gone", "fetched", NOW),
        ("blocked", "fetched", NOW),
    ],
)
def test_the_same_content_is_no_change_unless_the_page_was_away(status, expected, change_time):
    new = after(stored(status), "success", signature=OLD_COPY["signature"])
    assert (new.status, new.change_time) == (expected, change_time)


def test_two_missing_signatures_are_not_the_same_content():
    assert after(stored("fetched", signature=None), "success", signature=None).status == "fetched"


@pytest.mark.parametrize("status", ["unfetched", "redirect", "blocked"])
def test_failures_back_off_until_the_page_is_gone_and_keep_its_copy(status):
    page, history = stored(status), []
    for _ in range(9):
        page = after(page, "retry")
        history.append((page.status, page.next_fetch_time - NOW))
    in_a_run = [(status, TRY_DELAY), (status, 2 * TRY_DELAY)]
    assert history == [
        *[*in_a_run, (status, RUN_DELAY)],
        *[*in_a_run, (status, 4 * RUN_DELAY)],
        *[*in_a_run, ("gone", 2 * DAY)],
    ]
    assert copy_of(page) == copy_of(stored(status))


@pytest.mark.parametrize(("kind", "tries"), [(FailureKind.CERTIFICATE, 0), (FailureKind.TLS, 1)])
def test_quick_tries_go_by_the_kind_of_failure_and_not_its_wording(kind, tries):
    assert after(stored("fetched"), "retry", error="tls: bad certificate", failure_kind=kind).tries == tries


def test_a_gone_page_gets_the_tries_of_one_run_only():
    new = after(stored("gone", tries=2), "retry")
    assert (new.status, new.tries, new.next_fetch_time) == ("gone", 0, NOW + DAY / 2)


def test_a_gone_page_is_looked_at_ever_less_often():
    page, waits = stored("unfetched"), []
    for _ in range(10):
        page = after(page, "gone")
        waits.append((page.next_fetch_time - NOW) / DAY)
    assert waits == [0.5, 1, 2, 4, 8, 16, 32, 64, 90, 90]


def test_a_stored_page_that_fails_stays_live_and_is_asked_for_daily():
    new = after(stored("fetched", tries=2, failed_runs=50, failing_since=EARLIER), "retry")
    assert (new.status, new.loss, new.failing_since, new.next_fetch_time) == ("fetched", "failed", EARLIER, NOW + DAY)


@pytest.mark.parametrize(
    ("outcome", "answer", "loss"),
    [
        ("gone", {"http_status": 410}, "missing"),
        ("gone", {"http_status": 403}, "refused"),
        ("blocked", {}, "forbidden"),
        ("blocked", {"failure_kind": FailureKind.ADDRESS}, "guarded"),
        ("blocked", {"failure_kind": FailureKind.CRAWL_DELAY}, None),
    ],
)
def test_kinds_of_loss(outcome, answer, loss):
    assert after(stored("fetched"), outcome, **answer).loss == loss


@pytest.mark.parametrize("outcome", ["success", "notmodified"])
def test_an_answer_clears_earlier_failures(outcome):
    new = after(stored("fetched", tries=1, failed_runs=2, error="timed out", loss="failed", failing_since=1), outcome)
    assert (new.tries, new.failed_runs, new.error, new.loss, new.failing_since) == (0, 0, None, None, None)


def test_a_deferred_url_is_charged_nothing():
    page = stored("fetched", failed_runs=2)
    assert after(page, "deferred", error="the host is down") == structs.replace(page, error="the host is down")


def test_a_block_ends_when_it_says_or_with_a_shorter_interval():
    assert after(stored("fetched"), "blocked", not_before=NOW + 5).next_fetch_time == NOW + 5
    assert after(stored("blocked", fetch_interval=60), "blocked").next_fetch_time == NOW + 60


def test_a_304_that_nothing_asked_for_is_explained():
    new = after(stored("unfetched"), "notmodified", http_status=304)
    assert (new.http_status, new.error) == (304, "HTTP 304, although no copy was offered")


@pytest.mark.parametrize(("passed", "left"), [(0.25, 0.75), (1.0, 0.0)])
def test_cash_that_was_passed_on_leaves_the_page_but_not_its_score(passed, left):
    new = after(stored("unfetched"), "success", cash_passed=passed)
    assert (new.cash, new.score) == (left, 3.0)


def test_the_schedule_comes_from_the_settings():
    given = {"db.fetch.interval.max": 1, "fetcher.retry.count": 2, "fetcher.retry.delay": 3.0}
    given |= {"db.fetch.retry.max": 4, "db.fetch.retry.delay": 5, "db.fetch.schedule.class": "adaptive"}
    assert Schedule.from_settings(Settings(given)) == Schedule(1, 2, 3.0, 4, 5, 0.4, 0.2, 60, 1)


@pytest.mark.parametrize(
    ("listed", "modified", "run", "is_due"),
    [
        (None, EARLIER + 1, RUN, True),
        (None, EARLIER - 1, RUN, False),
        (100, 101, RUN, True),  # a bare date, before the fetch of the same day
        (NOW * 9, NOW * 9, RUN, False),  # a date in the future counts once
        (9 * DAY, EARLIER + 1, RUN, True),  # and does not hide later, true ones
        (None, EARLIER + 1, RUN - 1, False),  # this run has already fetched it
    ],
)
def test_lastmod_makes_a_page_due(listed, modified, run, is_due):
    new = after_note(stored("fetched", listed_time=listed), Note("", modified=modified), run, 7.0, is_new=False)
    assert new.next_fetch_time == (7.0 if is_due else NOW)
