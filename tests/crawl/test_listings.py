"""A fetch follows `rel=next` at once, and asks for nothing that a round for each page would not."""

import subprocess

import pytest

from dev.web import Response, serve
from tests.crawling import COMMAND, NO_DELAY, Folder, comparable, run, wait_until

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


def calendar(has_event, last=10**9):
    def answer(request):
        day = int(request.path.rpartition("=")[2]) if "=" in request.path else 0
        link = f'<a rel="next" href="/?day={day + 1}">Next</a>' * (day < last)
        return Response(f"<title>Events</title><p>{f'A talk on {WORDS[day % 13] * day}.' * has_event(day)}</p>{link}")

    return {HOME: answer}


@pytest.mark.slow
def test_an_endless_listing_is_held_at_the_end_of_the_round_that_shows_it(folder):
    with serve(calendar(lambda day: day == 42)) as web:
        folder.crawl(web.url("/?day=0"), settings={"db.max.same.content": 48})
    last = folder.manifest.segments[-1].outcomes["success"]
    assert len(folder.pages()) - last - 1 < 43 + 48 <= len(folder.pages()) - 1
    assert folder.result().held


@pytest.mark.slow
def test_each_new_page_renews_the_patience_with_a_sparse_listing(folder):
    with serve(calendar(lambda day: day % 10 == 0, last=250)) as web:
        pages = folder.crawl(web.url("/?day=0"))
    assert [each["status"] for each in pages.values()] == ["fetched"] * 251


@pytest.mark.slow
def test_scores_are_those_of_a_round_for_each_page(tmp_path):
    site = {
        f"/page/{n}": listed(n, f'<a href="/item/{n}">It</a><a rel=next href="/page/{n + 1}">On</a>') for n in range(12)
    }
    with serve({HOME: site}) as web:
        chained, counted = (Folder(tmp_path / str(n)).crawl(web.url("/page/0"), rounds=n) for n in (0, 99))
    assert {url: each["score"] for url, each in chained.items()} == {
        url: each["score"] for url, each in counted.items()
    }
    assert chained["/item/11"]["score"] == 2**-12


def killed_at(number, web, site, folder):
    """Returns the command."""
    command = ["crawl", web.url("/page/0"), *NO_DELAY, "-D", "http.timeout=900000", "--dir", folder.location]
    site[f"/page/{number}"] = Response(fault="hang")
    with subprocess.Popen([COMMAND, *command], stderr=subprocess.DEVNULL) as crawl:
        wait_until(lambda: number in asked(web))
        crawl.kill()
    site[f"/page/{number}"] = listed(number)
    return command


@pytest.mark.slow
def test_a_kill_in_the_middle_changes_neither_pages_nor_rounds(tmp_path, folder):
    whole = Folder(tmp_path / "whole")
    with serve({HOME: (site := listing(20))}) as web:
        run(*killed_at(9, web, site, folder))
        assert asked(web) == [*range(10), *range(9, 20)]
        whole.crawl(web.url("/page/0"))
    assert [each.outcomes for each in folder.manifest.segments] == [each.outcomes for each in whole.manifest.segments]
    assert comparable(folder.pages().values()) == comparable(whole.pages().values())


@pytest.mark.slow
def test_a_resumed_fetch_goes_by_todays_rules_and_depth(folder):
    with serve({HOME: (site := listing(20))}) as web:
        command = killed_at(10, web, site, folder)
        web.clear()
        run(*command, "--exclude", "/page/9", "--depth", "5")
    assert asked(web) == []
    assert [row["url"] for row in folder.table("webpage") if row["rejected"]] == [web.url("/page/9")]
