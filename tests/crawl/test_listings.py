"""A fetch follows `rel=next` at once, and asks for nothing that a round for each page would not."""

import subprocess

import pytest

from dev.web import Response, serve
from tests.crawling import COMMAND, NO_DELAY, Folder, run, wait_until

HOME = "127.0.0.1"
WORDS = "ash birch cedar elm fir hazel larch maple oak pine rowan willow yew".split()  # noqa: SIM905


def listed(number, link=None, head="", headers=None):
    text = " ".join(f"{WORDS[number * n % 13]}{WORDS[(number + n) // 13 % 13]}" for n in range(1, 9))
    link = f'<a rel="nofollow Next" href="/page/{number + 1}">Older</a>' if link is None else link
    return Response(f"<!doctype html><title>Page {number}</title>{head}<p>{text}</p>{link}", headers=headers)


def listing(pages):
    return {f"/page/{number}": listed(number, "" if number == pages - 1 else None) for number in range(pages)}


def asked(web):
    return [int(path.rpartition("/")[2]) for path in web.paths() if path.startswith("/page/")]


def test_a_long_listing_is_read_whole_in_few_rounds(folder):
    with serve({HOME: listing(60)}) as web:
        pages = folder.crawl(web.url("/page/0"), settings={"fetcher.server.delay": 0.002})
    assert asked(web) == list(range(60))
    assert min(web.gaps(HOME)) >= 0.002
    assert {each["status"] for each in pages.values()} == {"fetched"}
    assert sorted(row["hops"] for row in folder.table("webpage")) == list(range(60))
    assert len(folder.manifest.segments) == 10


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "settings", "count"),
    [
        ({"depth": 9}, {}, 9),
        ({"rounds": 6}, {}, 6),
        ({}, {"fetcher.max.pages": 9}, 9),
        ({}, {"fetcher.host.budget": 9}, 9),
        ({}, {"db.max.hops": 8}, 9),
        ({}, {"urlfilter.exclude": "/page/9"}, 9),
    ],
)
def test_it_keeps_within_every_limit(folder, options, settings, count):
    with serve({HOME: listing(30)}) as web:
        folder.crawl(web.url("/page/0"), settings=settings, **options)
    assert asked(web) == list(range(count))


@pytest.mark.slow
@pytest.mark.parametrize(("options", "settings"), [({"top_n": 2}, {}), ({}, {"generate.max.count": 2})])
def test_no_round_grows_beyond_its_size(folder, options, settings):
    with serve({HOME: listing(14)}) as web:
        folder.crawl(web.url("/page/0"), settings=settings, **options)
    assert (len(asked(web)), max(sum(each.outcomes.values()) for each in folder.manifest.segments)) == (14, 2)


@pytest.mark.slow
@pytest.mark.parametrize(
    "change",
    [
        {"/page/5": listed(5, head='<meta name="robots" content="nofollow">')},
        {"/page/5": listed(5, headers={"X-Robots-Tag": "crawltune: none"})},
        {"/page/5": listed(5, '<!-- <a rel="next" href="/page/6">Older</a> -->')},
        {"/page/5": listed(5, '<template><a rel="next" href="/page/6">Older</a></template>')},
        {"/page/5": listed(5, '<a rel="next" href="http://127.0.0.2/page/6">Older</a>')},
        {"/page/5": listed(5, '<a rel="next" href="/page/2">Older</a>')},
        {"/page/5": listed(5, '<a rel="next" href="http://[">Older</a>')},
        {"/page/5": listed(5, '<a rel="next" href="6">Older</a>', '<base href="/other/">')},
        {"/robots.txt": Response("User-agent: *\nDisallow: /page/6\n", headers={"Content-Type": "text/plain"})},
    ],
)
def test_it_stops_where_the_site_says(folder, change):
    with serve({HOME: listing(9) | change}) as web:
        folder.crawl(web.url("/page/0"))
    assert asked(web) == list(range(6))


@pytest.mark.slow
def test_an_endless_listing_is_still_a_trap(folder):
    def calendar(request):
        day = int(request.path.rpartition("=")[2]) if "=" in request.path else 0
        return Response(f'<title>Events</title><p>No events.</p><a rel="next" href="/?day={day + 1}">Next</a>')

    with serve({HOME: calendar}) as web:
        folder.crawl(web.url("/?day=0"))
    assert len(web.paths()) < 60
    assert folder.result().held


@pytest.mark.slow
def test_a_kill_in_the_middle_changes_neither_pages_nor_rounds(tmp_path):
    site = listing(20)
    whole, killed = Folder(tmp_path / "whole"), Folder(tmp_path / "killed")
    with serve({HOME: site}) as web:
        command = ["crawl", web.url("/page/0"), *NO_DELAY, "-D", "http.timeout=900000", "--dir"]
        run(*command, whole.location)
        web.clear()
        site["/page/9"] = Response(fault="hang")
        with subprocess.Popen([COMMAND, *command, killed.location], stderr=subprocess.DEVNULL) as crawl:
            wait_until(lambda: 9 in asked(web))
            crawl.kill()
        site["/page/9"] = listed(9)
        run(*command, killed.location)
    assert asked(web) == [*range(10), *range(9, 20)]
    assert [each.outcomes for each in killed.manifest.segments] == [each.outcomes for each in whole.manifest.segments]
