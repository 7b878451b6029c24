"""Which stored pages a run's answers remove, as a table of cases."""

import pytest

from crawltune.model.page import Loss
from crawltune.policy.fingerprints import (
    FORBIDS,
    IS_MISSING,
    WordChange,
    common_fingerprint,
    is_covered,
    looks_like_notice,
    notice_of,
    redirect_fingerprint,
    shows_notice,
    words_of,
)
from crawltune.policy.losses import Evidence, Losses, PendingLoss, Standing, leads_on, unlinked

DAY = 86_400
RUN, CLOCK = 5, 100.0 * DAY
SORRY = "redirects to http://a.test/x?*"
LOSSES = Losses(RUN, CLOCK, grace=7 * DAY, failed_runs=3)


def doubted(loss, count, days=0, runs=1, run=RUN, target=None):
    return [
        PendingLoss(
            f"http://a.test/{loss}{n}", "a.test", Loss(loss), CLOCK - days * DAY, run, runs,
            error=loss, http_status=302, redirect_to=target and f"http://a.test/{target.format(n)}",
        )
        for n in range(count)
    ]  # fmt: skip


# fmt: off
CASES = {
    # The doubted pages of 20; those that answered well; what probes found; whether they are still linked.
    "one 404":                       (doubted("missing", 1),                 19, None,       True,  1,  False),
    "one 404, and no other is due":  (doubted("missing", 1),                 0,  None,       True,  1,  False),
    "half are missing":              (doubted("missing", 10),                10, None,       True,  10, False),
    "most are missing":              (doubted("missing", 11),                9,  None,       True,  0,  True),
    "most were taken down":          (doubted("missing", 19),                1,  None,       False, 19, False),
    "no page shows that it is up":   (doubted("missing", 20),                0,  None,       False, 0,  True),
    "most, for a week":              (doubted("missing", 11, days=7),        9,  None,       True,  11, False),
    "few are due, and probes fail":  (doubted("missing", 2),                 1,  IS_MISSING, True,  0,  True),
    "probes were unlucky":           (doubted("missing", 6),                 14, IS_MISSING, True,  6,  False),
    "not asked in this run":         (doubted("missing", 1, run=RUN - 1),    19, None,       True,  0,  False),
    "one 403":                       (doubted("refused", 1, days=6),         19, None,       False, 0,  False),
    "one 403, for a week":           (doubted("refused", 1, days=7),         19, None,       True,  1,  False),
    "503s for a night":              (doubted("failed", 3, 0.5, runs=3),     17, None,       True,  0,  False),
    "503s in two runs a week apart": (doubted("failed", 3, 8, runs=2),       17, None,       True,  0,  False),
    "503s for a week":               (doubted("failed", 3, 8, runs=3),       17, None,       True,  3,  False),
    "a private address":             (doubted("guarded", 20, days=1),        0,  None,       True,  0,  True),
    "a new rule":                    (doubted("forbidden", 5),               15, None,       True,  5,  False),
    "Disallow: /":                   (doubted("forbidden", 20),              0,  None,       True,  0,  True),
    "Disallow: /, and few are due":  (doubted("forbidden", 1),               0,  FORBIDS,    True,  0,  True),
    "a rule beside some 404s":       (doubted("forbidden", 8) + doubted("missing", 8), 4, None, True, 16, False),
    "404s and 403s add up":          (doubted("refused", 8) + doubted("missing", 8),   4, None, True, 0,  True),
    "a move, page by page":          (doubted("moved", 20, target="new/{}"), 0,  None,       True,  20, False),
    "all redirect to one notice":    (doubted("moved", 15, target="x?u={}"), 5,  SORRY,      True,  0,  True),
    "a move beside that notice":     (doubted("moved", 15, target="y?u={}"), 5,  SORRY,      True,  15, False),
    "all redirect to one place":     (doubted("moved", 15, target="shut"),   5,  None,       True,  0,  True),
}
# fmt: on


@pytest.mark.parametrize("case", CASES)
def test_verdicts(case):
    pages, well, probed, are_linked, lost, is_outage = CASES[case]
    verdict = LOSSES.judge(pages, Evidence(20, well, probed, False), lambda: {p.url for p in pages if not are_linked})
    assert (len(verdict.confirmed), bool(verdict.outage)) == (lost, is_outage)


def test_the_user_may_confirm_an_outage_at_once():
    assert len(LOSSES.judge(doubted("failed", 20), Evidence(20, 0, None, True), set).confirmed) == 20


def test_links_count_only_from_pages_that_can_be_reached():
    links = {"list": ["item"], "old": ["older"], "older": ["old"]}
    assert unlinked(["list", "item", "old", "older"], ["list"], links) == {"old", "older"}


def text(start, count=60):
    return " ".join(f"w{chr(97 + n // 26)}{chr(97 + n % 26)}" for n in range(start, start + count))


def sighting(old, new):
    return WordChange("http://a.test/", words_of(old.encode()), words_of(new.encode()))


@pytest.mark.parametrize(
    ("new", "is_notice"),
    [
        ("Wir sind gleich wieder da", True),
        (f"{text(0, 35)} Down for maintenance", True),
        (text(100), False),
        (text(0, 10), False),
        (f"{text(0)} Maintenance tips", False),
    ],
)
def test_a_notice_by_itself(new, is_notice):
    assert looks_like_notice(sighting(text(0), new)) == is_notice


def test_a_known_notice_within_the_layout():
    menu = text(200, 300)
    notice = notice_of(*(sighting(f"{menu} {text(n, 20)}", f"{menu} Closed today") for n in (0, 20)))
    old = f"{menu} {text(40, 20)}"
    answers = [f"{menu} Closed today 17", f"{menu} {text(40, 19)} Closed today", f"{menu} {text(70, 20)}"]
    assert [shows_notice(sighting(old, each), notice) for each in answers] == [True, False, False]


@pytest.mark.parametrize(
    ("well", "unasked", "are_linked", "lost"),
    [(3, 95, True, 0), (3, 95, False, 2), (3, 40, True, 2), (3, 0, True, 2), (12, 86, True, 2)],
)
def test_two_404s_in_a_run_that_was_cut_short(well, unasked, are_linked, lost):
    pages = doubted("missing", 2)
    evidence = Evidence(100, well, None, False, unasked)
    verdict = LOSSES.judge(pages, evidence, lambda: {page.url for page in pages if not are_linked})
    assert (len(verdict.confirmed), verdict.outage) == (lost, None)


@pytest.mark.parametrize(
    ("page", "targets", "is_site"),
    [
        (("front", True), [], False),
        (("front", True), [("front", False)], False),
        (("cached", False), [("front", True)], False),
        (("front", True), [("about", False)], True),
        (("front", True), [("news", True)], True),
    ],
)
def test_what_shows_that_a_site_is_there(page, targets, is_site):
    assert leads_on(Standing(*page), [Standing(*each) for each in targets]) == is_site


@pytest.mark.parametrize(
    ("seen", "other", "covered"),
    [
        (["/sorry?u=p1", "/sorry?u=p12"], "/sorry?u=front", True),
        (["/sorry?u=p1"], "/view?u=p1", False),
        (["/sorry/11", "/sorry/12"], "/sorry/7", True),
        (["/sorry/11", "/sorry/12"], "/new/11", False),
    ],
)
def test_the_addresses_of_one_notice(seen, other, covered):
    *known, new = (redirect_fingerprint("http://a.test/p", f"http://a.test{path}", 302) for path in (*seen, other))
    assert is_covered(new, common_fingerprint(known)) == covered


@pytest.mark.parametrize(("query", "status", "alike"), [("ref", 302, True), ("ref", 301, False), ("id", 302, False)])
def test_redirects_to_one_script_of_another_host(query, status, alike):
    one, other = (redirect_fingerprint(f"http://a.test/{n}", f"http://b.test/x?{query}={n}", status) for n in (1, 2))
    assert (one == other) == alike
