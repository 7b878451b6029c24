"""Long chains and large tables, crawled in rounds by the trap rule alone."""

import random
import re
from datetime import date, timedelta

import pytest

from crawltune.policy.readings import own_numbers, place_before_end
from crawltune.policy.traps import Sample, exhausted_among, gist_of, held_by, own_words, traps_among, untried_among

SITE = "http://a.test"
LEAST = 32


def crawl(site, seed, most, hops=0):
    """The number of pages that are fetched. `site` gives the text and links for the numbers in a URL."""
    known, due, rounds = {SITE + seed}, [SITE + seed], []
    while due and len(known) <= most:
        pages = {url: site(*map(int, re.findall(r"-?\d+", url))) for url in due}
        gists = {url: gist_of(url, own_words(url, text, str)) for url, (text, _) in pages.items()}
        rounds.insert(0, [(hops + len(rounds), url, *gist) for url, gist in gists.items()])
        samples = [Sample(age, *row) for age, rows in enumerate(rounds[: 2 * LEAST + 1]) for row in rows]
        exhausted, redundant = exhausted_among(samples, LEAST)
        links = {url: [SITE + path for path in paths] for url, (_, paths) in pages.items()}
        theirs = {url: own for url, own in links.items() if url in redundant}
        untried = untried_among(theirs, samples, redundant, LEAST)
        held, exhausted, _ = map(set, traps_among(theirs, exhausted, untried, lambda url: url not in known))
        free = {
            link for url in due for link in links[url] if url not in held or not held_by(url, link, exhausted, untried)
        }
        known.update(due := sorted(free - known))
    return len(known)


def draw(most, *seed):
    return random.Random(repr(seed)).randrange(most)


FORMS = ["/list?page={}", "/list/{}/", "/list/p{}.html", "/p{}"]
MONTHS = "Januar Februar März Avril Mai Juni Juli Agosto Settembre Oktober Novembre Dezember".split()  # noqa: SIM905


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "text",
    [
        lambda n: f"Row {n}: {draw(9000, n)} grams",
        lambda n: f"Row {n}: {draw(6, n)} in stock",
        lambda n: f"Row {n}: size {n % 9}",
        lambda n: f"Row {n}: {7 * n + 3} grams",
        lambda n: f"Page {n} of 1,090",
    ],
)
@pytest.mark.slow
def test_a_real_chain_is_read_whole(form, text):
    assert crawl(lambda n: (text(n), [form.format(n + 1)] * (n < 1090)), form.format(1001), 99, hops=190) == 90


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "text",
    [
        lambda n: f"Page {n}: nothing found",
        lambda n: f"Page {n} of {n + 10}",
        lambda n: f"Showing {20 * n - 19} to {20 * n} of 60",
        lambda n: f"Before: {n - 1}, after: {n + 1}, request {n + 7000}",
        lambda n: f"No results in 0.{draw(99, n)} s. {draw(30, n)} users online",
        lambda n: f"{MONTHS[n % 12]} {1950 + n // 12}: keine Termine",
    ],
)
def test_an_endless_chain_ends(form, text):
    assert crawl(lambda n: (text(n), [form.format(n + 1)]), form.format(1001), 99, hops=190) < 80


@pytest.mark.parametrize("values", [12, 5000])
def test_a_table_with_two_axes_is_read_whole(values):
    def fares(start, end):
        ways = [f"/fare?from={start + 1}&to={end}"] * (start < 324) + [f"/fare?from={start}&to={end + 1}"] * (end < 324)
        return f"The fare is {draw(values, start, end)} euros", ways

    assert crawl(fares, "/fare?from=300&to=300", 999) == 625


@pytest.mark.parametrize("form", FORMS[:2])
def test_so_is_one_whose_values_recur(form):
    def stock(n):
        return f"Part {n}: {draw(5, n)} in stock", [form.format(each) for each in range(n, min(n + 40, 1600))]

    assert crawl(stock, form.format(1000), 999) == 600


def test_a_count_that_stays_from_page_to_page_makes_no_table():
    def shelves(shelf, page):
        ways = [f"/?shelf={each}&page={page + step}" for each in range(4) for step in range(1, 6)]
        return f"No more. This shelf has {700 + 9 * shelf} books", ways

    assert crawl(shelves, "/?shelf=0&page=1", 999) < 400


@pytest.mark.parametrize(
    "text",
    [
        lambda day: f"{day.day}. {MONTHS[day.month - 1]} {day.year}: frei",
        lambda day: f"Week of {day:%d %B}: free",
        lambda day: " ".join(f"{day + timedelta(n):%a %-d}" for n in range(7)),
    ],
)
def test_a_calendar_without_a_date_in_its_url_ends(text):
    def calendar(n):
        return text(date(2026, 1, 1) + timedelta(7 * n)), [f"/?w={n + step}" for step in (-1, 1)]

    assert crawl(calendar, "/?w=0", 999) < 500


@pytest.mark.parametrize(
    ("path", "figures", "own"),
    [
        ("/?page=50", {981, 1000, 4321}, {4321}),
        ("/?start=980", {981, 1000, 4321}, {4321}),
        ("/?page=50", {981, 4321}, {981, 4321}),
        ("/?m=900", {*range(1, 31), 77}, {77}),
        ("/?w=900", {29, 30, 1, 2, 3, 4, 5}, set()),
        ("/?draw=900", {1, 2, 3, 4, 9, 10, 17, 20}, {1, 2, 3, 4, 9, 10, 17, 20}),
    ],
)
def test_own_numbers(path, figures, own):
    assert own_numbers(SITE + path, figures) == own


@pytest.mark.parametrize(
    ("path", "text", "place"),
    [
        ("/?page=7", "Page 7 of 5,000.", 7),
        ("/?page=7", "Seite 8 / 900", 7),
        ("/?start=80", "81 to 100 of 5,000", 80),
        ("/?page=5", "81 to 100 of 5,000", 5),
        ("/?page=5", "81 to 100 of 200", None),
        ("/?page=7", "Page 7 of 3", None),
        ("/?page=7", "Rated 3 of 100", None),
        ("/?day=7", "1/7/2026", None),
    ],
)
def test_a_stated_end(path, text, place):
    assert place_before_end(SITE + path, text) == place
