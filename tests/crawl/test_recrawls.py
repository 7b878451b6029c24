"""A recrawl downloads only what changed, and says what that was."""

import time
from datetime import UTC, datetime

import pytest

from dev.web import Response, page, serve
from dev.web.sites import with_validators
from tests.crawling import NO_DELAY, json_lines, run, short

HOME, OTHER = "127.0.0.1", "127.20.0.2"


def statuses(web):
    return {hit.path: hit.status for hit in web.log if hit.path != "/robots.txt"}


@pytest.mark.parametrize("protocol", ["builtin", "requests"])
def test_only_what_changed_is_downloaded(folder, protocol):
    date = "Wed, 01 Jan 2020 00:00:00 GMT"

    def dated(request):
        is_current = request.headers.get("if-modified-since") == date
        return Response("<p>dated", 304 if is_current else 200, {"Last-Modified": date})

    site = {"/": page("Home", "/a", "/b", "/dated"), "/a": page("A", text="same"), "/b": page("B", text="old")}
    tagged = with_validators(site)
    with serve({HOME: lambda request: (dated if request.path == "/dated" else tagged)(request)}) as web:
        folder.crawl(web.url(), settings={"http.protocol": protocol})
        site["/b"] = page("B", text="new")
        for expected in (200, 304):
            web.clear()
            pages = folder.crawl(web.url(), add_days=45, settings={"http.protocol": protocol})
            assert statuses(web) == {"/": 304, "/a": 304, "/dated": 304, "/b": expected}
    assert [pages[path]["text"] for path in ("/a", "/b", "/dated")] == ["same", "new", "dated"]
    assert pages["/a"]["fetch_interval"] > pages["/b"]["fetch_interval"]


def test_refetch_and_changed_since(tmp_path):
    site = {"/": page("Home", "/same", "/changed", "/gone"), **{p: page(p) for p in ("/same", "/changed", "/gone")}}
    with serve({HOME: with_validators(site)}) as web:
        crawl = ("crawl", web.url(), "--dir", tmp_path, "--tune", "off", *NO_DELAY)
        run(*crawl)
        since = datetime.fromtimestamp(time.time(), UTC).isoformat()
        site |= {"/changed": page("Changed", "/new"), "/new": page("New"), "/gone": Response(status=410)}
        web.clear()
        run(*crawl, "--refetch-matching", "same|changed|gone")
        assert statuses(web) == {"/same": 200, "/changed": 200, "/gone": 410, "/new": 200}
        web.clear()
        run(*crawl, "--refetch")
        assert sorted(web.paths()) == sorted(site)
        assert "Invalid regular expression" in run(*crawl, "--refetch-matching", "(", expect=2).stderr
    changes = {
        short(row["url"]): row["change"] for row in json_lines("export", "--dir", tmp_path, "--changed-since", since)
    }
    assert changes == {"/changed": "changed", "/new": "new", "/gone": "gone"}


def test_duplicates_are_marked_across_hosts_and_unmarked_when_they_part(folder):
    def marks(pages):
        return {path: short(each["duplicate_of"]) for path, each in pages.items() if each["duplicate_of"]}

    same, named = page("Same"), Response('<link rel=canonical href="/the/real/one">')
    site = {"/a": same, "/copy": same, "/b": page("Other"), "/x": named, "/the/real/one": named}
    with serve({HOME: site, OTHER: {"/mirror": same}}) as web:
        seeds = [*map(web.url, site), mirror := web.url("/mirror", OTHER)]
        assert marks(folder.crawl(*seeds)) == {"/copy": "/a", mirror: "/a", "/x": "/the/real/one"}
        site["/a"] = site["/x"] = Response(status=404)
        assert marks(folder.crawl(*seeds, add_days=45)) == {mirror: "/copy"}


def test_pages_that_were_cut_are_no_duplicates(folder):
    with serve({HOME: {path: Response("x" * 300 + path) for path in ("/a", "/b")}}) as web:
        pages = folder.crawl(web.url("/a"), web.url("/b"), settings={"http.content.limit": 200})
    assert [each["duplicate_of"] for each in pages.values()] == [None, None]
