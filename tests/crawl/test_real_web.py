"""Redirects, cookies, sitemaps, encodings and HTTPS, through either fetch protocol."""

import gzip
import zlib

import brotli
import pytest

from crawltune.config.resolver import Asked
from crawltune.parse.decode.compression import zstd
from crawltune.seeds.seedlist import SeedList
from dev.web import Response, page, redirect, serve
from tests.certificates import self_signed

pytestmark = pytest.mark.slow

HOME = "127.0.0.1"


@pytest.fixture(params=["builtin", "requests"])
def protocol(request):
    return {"http.protocol": request.param}


def xml(root, entry, *items):
    body = "".join(f"<{entry}><loc>{url}</loc><lastmod>{date}</lastmod></{entry}>" for url, date in items)
    return Response(f"<{root}>{body}</{root}>", headers={"Content-Type": "application/xml"})


def test_redirects_on_a_host_cost_no_round_and_pass_their_cash(folder, protocol):
    site = {f"/{n}": redirect(f"/{n + 1}") for n in range(6)} | {"/6": page("End", "/a", "/b")}
    with serve({HOME: site}) as web:
        pages = folder.crawl(web.url("/0"), depth=1, settings=protocol | {"fetcher.server.delay": 0.05})
    assert (pages["/6"]["title"], pages["/6"]["score"], pages["/a"]["score"]) == ("End", 1, 0.5)
    assert sum(row["cash"] for row in folder.table("webpage")) == 1
    assert min(web.gaps(HOME)) >= 0.05


def test_a_redirects_target_is_never_fetched_twice(folder):
    site = {"/": page("Home", "/1", "/2", "/3", "/4", "/listed"), "/new": page("New"), "/listed": page("Listed")}
    site |= {"/1": redirect("/"), "/2": redirect("/new"), "/3": redirect("/new"), "/4": redirect("/listed")}
    with serve({HOME: site}) as web:
        for days in (0, 45):
            web.clear()
            folder.crawl(web.url(), add_days=days)
            assert sorted(web.paths()) == sorted(site)


@pytest.mark.parametrize("at_once", [20, 7])
def test_an_endless_chain_of_redirects_ends(folder, at_once):
    with serve({HOME: lambda r: Response(status=404) if "robots" in r.path else redirect(f"{r.path}x")}) as web:
        folder.crawl(web.url(), settings={"http.redirect.max": at_once})
    assert len(web.paths()) == 21
    assert "more than 20 in a row" in folder.summary()


def test_a_cookie_wall_is_passed_and_its_cookie_stays_on_its_host(folder, protocol):
    def walled(answer):
        return lambda request: answer if request.headers.get("cookie") == "ok=1" else redirect("/gate")

    gate = Response(status=302, headers={"Location": "/", "Set-Cookie": "ok=1"})
    site = {"/": walled(page("Home", "/a")), "/a": walled(page("A")), "/gate": gate}
    with serve({HOME: site, "127.20.0.2": {"/": page("Other", "/b")}}) as web:
        pages = folder.crawl(web.url(), web.url("/", "127.20.0.2"), settings=protocol)
    assert [(pages[path]["status"], pages[path]["title"]) for path in ("/", "/a")] == [
        ("fetched", "Home"),
        ("fetched", "A"),
    ]
    assert not any("cookie" in hit.headers for hit in web.log if hit.host != HOME)


def test_every_content_coding_in_chunks(folder, protocol):
    packers = {"gzip": gzip.compress, "deflate": zlib.compress, "br": brotli.compress, "zstd": zstd.compress}
    site = {
        f"/{name}": Response(
            pack(f"<title>{name}</title>".encode()), headers={"Content-Encoding": name, "Transfer-Encoding": "chunked"}
        )
        for name, pack in packers.items()
    }
    with serve({HOME: site}) as web:
        pages = folder.crawl(*map(web.url, site), settings=protocol)
    assert {path: each["title"] for path, each in pages.items()} == {f"/{name}": name for name in packers}


def test_framing_that_browsers_forgive(folder, protocol):
    body = b"<title>Twice</title>"
    twice = Response(body, headers={"Content-Length": str(len(body)), "content-length": str(len(body))})
    with serve({HOME: {"/": twice}}) as web:
        assert folder.crawl(web.url(), settings=protocol)["/"]["title"] == "Twice"


def test_https_is_verified_unless_told_otherwise(folder, protocol, tmp_path):
    with serve({HOME: {"/": page("Secure")}}, self_signed(tmp_path)) as web:
        refused = folder.crawl(web.url(), settings=protocol)["/"]
        assert (web.log, folder.manifest.last_round) == ([], 1)
        trusted = folder.crawl(web.url(), settings=protocol | {"http.tls.certificates.check": False})["/"]
    assert "tls: bad certificate" in refused["error"]
    assert trusted["title"] == "Secure"


def test_links_in_headers_canonicals_and_feeds(folder):
    head = '<link rel=canonical href="/c"><link rel=alternate type="application/rss+xml" href="/feed">'
    feed = Response("<rss><channel><item><link>/post</link></item></channel></rss>")
    with serve({HOME: {"/": Response(head, headers={"Refresh": "0; url=/r"}), "/feed": feed}}) as web:
        pages = folder.crawl(web.url())
    assert sorted(web.paths()) == ["/", "/c", "/feed", "/post", "/r"]
    assert pages["/"]["canonical"] == web.url("/c")


def test_a_relative_link_that_nests_for_ever(folder):
    with serve({HOME: lambda request: page("Trap", "shop/legal/")}) as web:
        folder.crawl(web.url())
    assert len(web.paths()) == 4


def test_sitemaps_are_followed_and_their_lastmod_brings_a_page_forward(folder):
    site = {"/": page("Home"), "/a": page("A"), "/b": page("B"), "/robots.txt": Response("Sitemap: /moved")}
    with serve({HOME: site}) as web:
        site["/moved"] = redirect("/index")
        site["/index"] = xml("sitemapindex", "sitemap", (web.url("/pages"), ""), (web.url("/more.gz"), ""))
        site["/pages"] = xml("urlset", "url", (web.url("/a"), "2020-01-01"), (web.url("/b"), "2020-01-01"))
        site["/more.gz"] = Response(gzip.compress(f"{web.url('/c')}\nhttp://elsewhere.test/".encode()))
        assert {"/a", "/b", "/c"} <= folder.crawl(web.url()).keys() == set(web.paths())
        site["/pages"] = xml("urlset", "url", (web.url("/a"), "2020-01-01"), (web.url("/b"), "2020-01-02"))
        web.clear()
        folder.crawl(web.url(), add_days=2)
    assert sorted(web.paths()) == ["/", "/b", "/c", "/index", "/more.gz", "/pages"]  # /c is a dead link


def test_sitemap_indexes_nest_only_so_deep(folder):
    def site(request):
        return (
            Response("Sitemap: /s")
            if "robots" in request.path
            else xml("sitemapindex", "sitemap", (f"{request.path}s", ""))
        )

    with serve({HOME: site}) as web:
        folder.crawl(web.url("/s"))
    assert web.paths() == ["/" + "s" * n for n in range(1, 6)]


@pytest.mark.parametrize("again", [{"add_days": 45}, {"refetch": "/$"}])
def test_a_cookie_wall_is_passed_again_on_a_recrawl(folder, again):
    def home(request):
        return page("Home", text=cookie) if request.headers.get("cookie") == cookie else redirect("/gate")

    def gate(request):
        return Response(status=302, headers={"Location": "/", "Set-Cookie": cookie})

    with serve({HOME: {"/": home, "/gate": gate}}) as web:
        cookie = "ok=1"
        folder.crawl(web.url())
        cookie = "ok=2"
        web.clear()
        with folder.open(seeds := SeedList([web.url()]), tune="off") as crawl:
            crawl.run_to_end(folder.config(), seeds, Asked(**again))
    assert {("/gate", 302), ("/", 200)} <= {(hit.path, hit.status) for hit in web.log}
    assert (folder.pages()["/"]["status"], folder.pages()["/"]["text"]) == ("fetched", "ok=2")


def test_a_feed_that_redirects_to_a_page_does_not_make_it_a_feed(folder):
    home = Response('<link rel=alternate type="application/rss+xml" href="/feed">')
    with serve({HOME: {"/": home, "/feed": redirect("/")}}) as web:
        folder.crawl(web.url())
    assert {row["url"]: row["sitemap"] for row in folder.table("webpage")} == {web.url(): None, web.url("/feed"): 1}
