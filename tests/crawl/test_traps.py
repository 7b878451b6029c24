"""Link traps end by themselves, and sites that only look like them are read whole."""

import base64
import calendar
import hashlib
import itertools
import random
import re
from datetime import date, timedelta

import pytest

from dev.web import Response, redirect
from tests.stories import anchors, article, words

pytestmark = pytest.mark.slow

LAYOUT = f"<nav>{words('menu', 600)}</nav>"
_requests = itertools.count()


def token(*parts):
    return hashlib.sha1(repr(parts).encode()).hexdigest()[:16]


def laid_out(title, main, hrefs):
    footer = f"Request {token(number := next(_requests))}, generated in 0.{number} s."
    return Response(f"<title>{title}</title>{LAYOUT}<main>{main}</main>{anchors(hrefs)}<footer>{footer}</footer>")


def tokens_in_the_query(request):
    name = request.path.partition("?")[0]
    return laid_out(name, words(name), (f"/{each}?t={token(next(_requests))}" for each in ("a", "b", "c", "d", "real")))


def tokens_in_the_path(request):
    name = request.path.rpartition("/")[2]
    return laid_out(name, words(name), (f"/s/{token(next(_requests))}/{each}" for each in ("a", "b", "c", "real")))


def wrapped(request):
    here = base64.urlsafe_b64encode(request.path.encode()).decode().rstrip("=")
    return laid_out("Club", f"You came from {request.path}.", ["/real", f"/in?to={here}", f"/join/{here}"])


def filters(request):
    chosen = {part for part in request.path.partition("?")[2].split("&") if part}
    goods = [n for n in range(40) if all(random.Random(f"{each}{n}").random() < 0.7 for each in chosen)]
    cards = "".join(f"<p>{words(n, 6)} for {40 + n} euros" for n in goods)
    more = (f"/?{'&'.join(sorted({*chosen, f'{name}={n}'}))}" for name in ("size", "hue", "make") for n in range(4))
    return laid_out("Goods", f"{len(goods)} goods{cards}", ["/real", *more])


def filters_in_the_path(request):
    chosen = set(request.path.split("/")[2:]) - {""}
    more = (f"/shop/{'/'.join(sorted({*chosen, each}))}/" for each in words("facets", 12).split())
    return laid_out("Goods", f"Your choice: {' '.join(sorted(chosen))}", ["/real", *more])


def days(request):
    if request.path.startswith("/add"):
        return redirect("/login")
    day = date.fromisoformat(request.path.partition("=")[2] or "2026-06-15")
    event = f"A talk: {anchors(['/real'])}" if day == date(2026, 6, 18) else "Nothing is on."
    ways = (f"/?day={day + timedelta(step)}" for step in (-30, -7, -1, 1, 7, 30))
    return laid_out(f"{day:%A, %d %B %Y}", event, [*ways, f"/add?day={day}"])


def months_by_offset(request):
    offset = int(request.path.partition("=")[2] or 0)
    year, month = divmod(2026 * 12 + offset, 12)
    event = f"A fair: {anchors(['/real'])}" if offset == -9 else ""
    grid = calendar.month(year, month + 1)
    return laid_out("Events", f"<pre>{grid}</pre>{event}", (f"/?m={offset + step}" for step in (-1, 1)))


@pytest.mark.parametrize(
    "site", [tokens_in_the_query, tokens_in_the_path, wrapped, filters, filters_in_the_path, days, months_by_offset]
)
def test_a_trap_ends_and_is_named(story, site):
    story.others = lambda request: site(request) if len(story.web.log) < 700 else None
    said = story.start()
    assert len(story.asked) < 500
    assert any("real" in path for path in story.live())
    assert "Held back as link traps" in said
    assert "Held back" in story.run("frontier").stdout


def number_in(request):
    return int(re.search(r"-?\d+|$", request.path)[0] or 0)


def weeks_by_number(request):
    week = number_in(request)
    ways = (f"/week/{week + step}" for step in (-52, -4, -1, 1, 4, 52))
    return laid_out(f"Week of {date(2026, 1, 5) + timedelta(7 * week):%d %B %Y}", "No bookings.", ["/real", *ways])


def days_by_seconds(request):
    seconds = number_in(request) or 1767225600
    ways = (f"/?t={seconds + 86400 * step}" for step in (-30, -7, -1, 1, 7, 30))
    return laid_out(f"{date(1970, 1, 1) + timedelta(seconds=seconds):%d.%m.%Y}", "Keine Termine.", ["/real", *ways])


def pages_past_the_end(request):
    page = number_in(request)
    return laid_out(f"Page {page}", "Nothing found.", ["/real", *(f"/blog/page/{page + n}/" for n in range(1, 21))])


def offsets_past_the_end(request):
    start = number_in(request)
    ways = (f"/?start={start + 20 * n}" for n in range(1, 21))
    return laid_out("Results", f"Showing {start + 1} to {start + 20} of 60.", ["/real", *ways])


def filters_with_counts(request):
    chosen = {part for part in request.path.partition("?")[2].split("&") if part}
    draw = random.Random(request.path).randrange
    more = ("&".join(sorted({*chosen, f"f{n}=1"})) for n in range(13))
    menu = "".join(f'<a href="/?{query}">Filter ({draw(9000)})</a> ' for query in more)
    return Response(f"<title>Goods</title><p>{draw(9000)} results in 0.{draw(99999)} s</p>{menu}{anchors(['/real'])}")


@pytest.mark.parametrize(
    "site", [weeks_by_number, days_by_seconds, pages_past_the_end, offsets_past_the_end, filters_with_counts]
)
def test_a_trap_whose_pages_differ_in_a_few_numbers_ends(story, site):
    story.pages = {"/real": article("real")}
    story.others = lambda request: site(request) if len(story.web.log) < 700 else None
    assert "Held back as link traps" in story.start()
    assert len(story.asked) < 500


def test_a_recrawl_does_not_open_the_trap_and_the_user_can(story):
    story.others = filters
    story.start()
    known = set(story.asked)
    story.repeat("--rounds", 9, day=31)
    assert set(story.asked) == known
    story.repeat("--rounds", 1, "-D", "db.max.same.content=0")
    assert len(story.asked) > 100


def parts_that_differ_in_numbers(request):
    number = int(request.path.partition("=")[2] or 0)
    if request.path.startswith("/part"):
        return laid_out("Screw", f"Screw {number}, as of May 2026: {number % 9} mm", [])
    items = "".join(f'<a href="/part?id={n}">Screw {n}</a> ' for n in range(1900 + 4 * number, 1904 + 4 * number))
    return laid_out("Screws", items, [f"/?page={number + 1}"] * (number < 44))


def lists_without_words(request):
    if request.path.startswith("/photo"):
        return article(request.path)
    number = int(request.path.partition("=")[2] or 0)
    return laid_out("Photos", "", [f"/photo/{number}", *(f"/?page={n}" for n in range(number, min(90, number + 40)))])


def timetable(request):
    stops = dict(part.split("=") for part in request.path.partition("?")[2].split("&") if part)
    start, end = int(stops.get("from", 0)), int(stops.get("to", 0))
    ways = [f"/?from={(start + 1) % 12}&to={end}", f"/?from={start}&to={(end + 1) % 12}"]
    return laid_out("Ferries", words((start, end), 80), ways)


def versions(request):
    if request.path == "/":
        return article("/", "/docs/latest/", "/versions")
    if request.path == "/versions":
        return article("versions", *(f"/docs/v{n}/" for n in range(35)))
    level = request.path.split("/", 3)[3]
    return article(request.path) if "." in level else article(level, "page.html" if level else "api/")


def thin_parents(parent, child):
    def site(request):
        for n in range(60):
            day = date(2024, 1, 1) + timedelta(n)
            if request.path == parent.format(n=n, day=day):
                return laid_out("Entry", "Passed.", [child.format(n=n, day=day)])
        if request.path == "/":
            return article("/", *(parent.format(n=n, day=date(2024, 1, 1) + timedelta(n)) for n in range(60)))
        return article(request.path)

    return site


def daily_readings(request):
    day = date.fromisoformat(request.path[9:] or "2023-12-31")
    draw = random.Random(str(day)).randrange
    table = f"High {draw(10, 31)}, low {draw(10)}, rain {draw(26)}"
    return laid_out(f"Weather on {day}", table, [f"/weather/{day + timedelta(1)}"] * (day < date(2024, 2, 29)))


def comic(request):
    strip = number_in(request)
    return laid_out(f"Strip {strip}", f'<img src="/{token(strip)}.png">', [f"/?id={strip + 1}"] * (strip < 45))


def thumbnails_of_known_items(request):
    if request.path == "/":
        return article("/", "/all?page=0", *(f"/p{n}" for n in range(40)))
    page = number_in(request)
    if request.path.startswith("/p"):
        return article(page)
    return laid_out("All", f'<a href="/p{page}"><img src="/{page}.jpg"></a>', [f"/all?page={page + 1}"] * (page < 44))


def folders_of_packages(request):
    if request.path == "/":
        return article("/", *(f"/libpackage{n}/" for n in range(40)), *(f"/libother2024{n:04}/" for n in range(40)))
    if request.path.count("/") == 2 and request.path.endswith("/"):
        return laid_out(f"Index of {request.path}", "", ["copyright", "NEWS.html", "examples/"])
    return article(request.path)


def fares(request):
    start, end = map(int, re.findall(r"\d+", request.path) or (300, 300))
    ways = [f"/?from={start + 1}&to={end}"] * (start < 319) + [f"/?from={start}&to={end + 1}"] * (end < 319)
    return laid_out("Fares", f"A ticket is {random.Random(request.path).randrange(9)} euros.", ways)


@pytest.mark.parametrize(
    ("site", "pages"),
    [
        (parts_that_differ_in_numbers, 225),
        (lists_without_words, 181),
        (timetable, 145),
        (versions, 110),
        (thin_parents("/meetings?date={day}", "/meetings?date={day}&doc=minutes"), 121),
        (thin_parents("/build?id={n}", "/log?id={n}"), 121),
        (thin_parents("/index.php?id={n}&view=list", "/index.php?id={n}&view=item"), 121),
        (daily_readings, 61),
        (comic, 46),
        (fares, 400),
        (thumbnails_of_known_items, 91),
        (folders_of_packages, 321),
    ],
)
def test_a_real_site_is_read_whole(story, site, pages):
    story.others = site
    assert "Held back" not in story.start()
    assert len(story.live()) == pages


def test_a_long_chain_is_read_until_it_has_nothing_more(story):
    def listing(request):
        page = number_in(request)
        return laid_out(f"Page {page}", words(page) if page < 210 else "Nothing.", [f"/list/{page + 1}"] * (page < 300))

    story.others = listing
    assert "Held back as link traps" in story.start()
    assert 210 < len(story.live()) < 250


def test_ids_that_name_pages_are_kept_and_a_visitors_is_not(story):
    def forum(request):
        visitor = token(next(_requests)) * 2
        return article("forum", *(f"/forum?t={n}&sid={visitor}" for n in range(4)))

    stories = [f"/story?sid={token(n) * 2}" for n in range(3)]
    story.pages = {"/": article("/", "/forum", *stories)} | {path: article(path) for path in stories}
    story.others = forum
    story.start()
    assert story.live().keys() == {"/", "/forum", *stories, *(f"/forum?t={n}" for n in range(4))}
