"""Link traps end by themselves, and sites that only look like them are read whole."""

import base64
import calendar
import hashlib
import itertools
import random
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
    assert "SmallFiles back as link traps" in said
    assert "SmallFiles back" in story.run("frontier").stdout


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


@pytest.mark.parametrize(
    ("site", "pages"),
    [(parts_that_differ_in_numbers, 225), (lists_without_words, 181), (timetable, 145), (versions, 110)],
)
def test_a_real_site_is_read_whole(story, site, pages):
    story.others = site
    assert "SmallFiles back" not in story.start()
    assert len(story.live()) == pages


def test_ids_that_name_pages_are_kept_and_a_visitors_is_not(story):
    def forum(request):
        visitor = token(next(_requests)) * 2
        return article("forum", *(f"/forum?t={n}&sid={visitor}" for n in range(4)))

    stories = [f"/story?sid={token(n) * 2}" for n in range(3)]
    story.pages = {"/": article("/", "/forum", *stories)} | {path: article(path) for path in stories}
    story.others = forum
    story.start()
    assert story.live().keys() == {"/", "/forum", *stories, *(f"/forum?t={n}" for n in range(4))}
