"""What a crawl fetches, in what order, and what it stores."""

import gzip
import subprocess
import sys
from pathlib import Path

import pytest
from warcio import ArchiveIterator

from dev.web import Response, page, redirect, serve
from tests.crawling import comparable, short

HOME, OTHER, THIRD = "127.0.0.1", "127.20.0.2", "127.20.0.3"


def tree():
    return {
        "/": page("Home", "/a", "/b", "/a#again", "/"),
        "/a": page("A", "/c", "/d", text="about a"),
        "/b": page("B", "/c"),
        "/c": page("C", "/"),
        "/d": page("D"),
    }


def scores(pages):
    return {path: each["score"] for path, each in pages.items()}


def test_each_page_is_fetched_once_and_exported(folder):
    with serve({HOME: tree()}) as web:
        pages = folder.crawl(web.url())
    assert sorted(web.paths()) == sorted(pages) == ["/", "/a", "/b", "/c", "/d"]
    assert [hit.path for hit in web.log].count("/robots.txt") == 1
    a = pages["/a"]
    assert (a["status"], a["http_status"], a["title"], a["encoding"], a["metadata"]) == (
        "fetched",
        200,
        "A",
        "UTF-8",
        {},
    )
    assert "about a" in a["text"]
    assert a["fetch_time"] < a["next_fetch_time"]


def test_cash_is_passed_once_and_an_idle_recrawl_moves_no_score(folder):
    with serve({HOME: tree()}) as web:
        first = folder.crawl(web.url())
        assert scores(first) == {"/": 1.75, "/a": 0.5, "/b": 0.5, "/c": 0.75, "/d": 0.25}
        web.clear()
        assert comparable(folder.crawl(web.url()).values()) == comparable(first.values())
        assert web.log == []
        again = folder.crawl(web.url(), add_days=45)
    assert sorted(web.paths()) == sorted(first)
    assert scores(again) == scores(first)
    assert {each["status"] for each in again.values()} == {"notmodified"}
    assert [each["text"] for each in again.values() if each["title"] == "A"] == [first["/a"]["text"]]
    assert sum(row["cash"] for row in folder.table("webpage")) == 1


def test_a_changed_page_passes_only_the_cash_that_came_since(folder):
    with serve({HOME: (site := tree())}) as web:
        folder.crawl(web.url())
        site["/"] = page("New home", "/e")
        site["/e"] = page("E")
        pages = folder.crawl(web.url(), add_days=45)
    assert (pages["/"]["title"], pages["/"]["status"], pages["/e"]["score"]) == ("New home", "fetched", 0.75)


def test_a_later_run_goes_on_from_the_last_round(folder):
    with serve({HOME: tree()}) as web:
        assert folder.crawl(web.url(), rounds=2)["/c"]["status"] == "unfetched"
        assert folder.crawl(web.url(), rounds=2)["/c"]["status"] == "fetched"
    assert len(web.paths()) == 5
    assert [segment.round for segment in folder.manifest.segments] == [1, 2, 3]


@pytest.mark.parametrize("cap", [-1, 2])
def test_generate_takes_the_best_scores_within_top_n_and_the_host_cap(folder, cap):
    with serve(dict.fromkeys((HOME, OTHER), lambda request: page("Any"))) as web:
        seeds = [f"{web.url(f'/{n}', HOME if n > 4 else OTHER)}\tnutch.score={n}" for n in range(10)]
        folder.crawl(*seeds, depth=1, top_n=3, settings={"generate.max.count": cap})
    assert sorted(web.paths()) == (["/7", "/8", "/9"] if cap < 0 else ["/4", "/8", "/9"])


def test_seed_fields_and_rejected_seeds(folder):
    with serve({HOME: tree()}) as web:
        pages = folder.crawl("# note", f"{web.url('/d')}\tteam=données", "ftp://x.test/", f"{web.url('/d')}\tteam=late")
    assert (pages["/d"]["metadata"], pages["/d"]["score"]) == ({"team": "données"}, 1)
    assert "line 3: ftp://x.test/: not an http or https URL" in folder.said[0]


def test_a_redirect_target_passes_filters_scope_and_robots(folder):
    site = {"/robots.txt": Response("User-agent: *\nDisallow: /no"), "/new": page("New")}
    with serve({HOME: site, OTHER: {"/": page("Other")}}) as web:
        site["/"] = page("Home", "/1", "/2", "/3", "/4", web.url("/", OTHER))
        targets = ["new", "/no", "/logo.png", web.url("/", OTHER)]
        site.update({f"/{n}": redirect(target, 301) for n, target in enumerate(targets, 1)})
        pages = folder.crawl(web.url(), settings={"http.private.hosts.allowed": OTHER})
    assert sorted(web.paths()) == ["/", "/1", "/2", "/3", "/4", "/new"]
    assert (pages["/1"]["status"], short(pages["/1"]["redirect_to"])) == ("redirect", "/new")
    assert (pages["/new"]["score"], pages["/no"]["status"]) == (0.25, "blocked")
    assert "db.ignore.external.links" in pages["/4"]["error"]


def test_a_seeds_own_redirect_takes_the_scope_along(folder):
    home, other = {}, {"/deep": page("Deep")}
    with serve({HOME: home, OTHER: other, THIRD: {"/": page("Third")}}) as web:
        home["/"], other["/"] = redirect(web.url("/", OTHER)), page("Moved", "/deep", web.url("/", THIRD))
        folder.crawl(web.url(), settings={"http.private.hosts.allowed": "127.20.0.0/24"})
    assert (web.paths(OTHER), web.paths(THIRD)) == (["/", "/deep"], [])


def test_a_private_address_that_no_seed_names_is_refused_until_allowed(folder):
    with serve({HOME: (home := {}), OTHER: {"/": page("Inside")}}) as web:
        home["/"] = page("Home", inside := web.url("/", OTHER))
        settings = {"db.ignore.external.links": False}
        refused = folder.crawl(web.url(), settings=settings)[inside]
        assert {hit.host for hit in web.log} == {HOME}
        allowed = folder.crawl(web.url(), settings=settings | {"http.private.hosts.allowed": OTHER})[inside]
    assert (refused["status"], allowed["status"]) == ("blocked", "fetched")
    assert "http.private.hosts.allowed" in refused["error"]


@pytest.mark.slow
def test_the_link_table_follows_pages_as_they_change(folder):
    def links():
        return sorted((short(row["url"]), short(row["source"]), row["anchor"]) for row in folder.table("link"))

    with serve({HOME: (site := tree())}) as web:
        folder.crawl(web.url())
        assert [link for link in links() if link[0] == "/c"] == [("/c", "/a", "to /c"), ("/c", "/b", "to /c")]
        site["/a"] = page("A", "/b")
        del site["/b"]
        folder.crawl(web.url(), add_days=45)
    assert [link[:2] for link in links()] == [("/", "/c"), ("/a", "/"), ("/b", "/"), ("/b", "/a")]


def test_warc_holds_each_response_as_it_was_sent(folder):
    packed = gzip.compress(b"<title>Packed</title>")
    headers = {"Content-Encoding": "gzip", "Transfer-Encoding": "chunked", "X-Note": "kept"}
    site = {"/": page("Home", "/z", "/missing", "/long"), "/z": Response(packed, headers=headers)}
    with serve({HOME: site | {"/long": page("Long", text="word " * 1000)}}) as web:
        pages = folder.crawl(web.url(), settings={"http.content.limit": 1000})
    assert (pages["/z"]["title"], pages["/long"]["title"], pages["/long"]["truncated"]) == ("Packed", "Long", True)
    with open(Path(folder.location, pages["/z"]["warc_file"]), "rb") as file:
        file.seek(pages["/z"]["warc_offset"])
        record = next(ArchiveIterator(file))
        assert (record.http_headers["X-Note"], record.raw_stream.read()) == ("kept", packed)
    files = list(Path(folder.location).rglob("*.warc.gz"))
    report = subprocess.check_output([Path(sys.executable).with_name("warcio"), "check", "-v", *files], text=True)
    assert report.count("digest pass") == len(files) + 4


def test_buckets_that_a_round_does_not_touch_are_carried_forward(folder):
    hosts = [f"127.20.0.{n}" for n in range(1, 9)]
    with serve(dict.fromkeys(hosts, lambda request: page("Any"))) as web:
        seeds = [web.url("/", host) for host in hosts]
        folder.crawl(*seeds, settings={"storage.grace.period": 0})
        before = {file.path for file in folder.manifest.tables.webpage}
        folder.crawl(web.url("/new"), settings={"storage.grace.period": 0})
    after = {file.path for file in folder.manifest.tables.webpage}
    assert len(before) > 1
    assert len(after - before) == 1
    assert {f"webpage/{name}" for name in folder.files.names("webpage")} == after


def test_a_redirect_that_only_hands_out_a_session_is_followed_at_once(folder):
    def with_cookie(request):
        refusal = Response(status=302, headers={"Location": "/b", "Set-Cookie": "k=1; Path=/"})
        return page("B") if request.headers.get("cookie") == "k=1" else refusal

    site = {"/a": redirect("/a?PHPSESSID=x1"), "/a?PHPSESSID=x1": page("A"), "/b": with_cookie, "/c": redirect("/c")}
    with serve({HOME: site}) as web:
        pages = folder.crawl(*map(web.url, ("/a", "/b", "/c")))
    assert {path: each["title"] for path, each in pages.items()} == {"/a": "A", "/b": "B", "/c": None}
    assert len(web.paths()) == 5


def test_a_query_is_sent_in_its_pages_encoding(folder):
    old = Response('<a href="/é?q=é">x</a>'.encode("cp1252"), headers={"Content-Type": "text/html; charset=latin1"})
    with serve({HOME: {"/": old}}) as web:
        folder.crawl(web.url())
    assert web.paths() == ["/", "/%C3%A9?q=%E9"]
