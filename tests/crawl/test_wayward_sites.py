"""Sites that hide pages from a crawler, or offer it the same page without end."""

import itertools
from urllib.parse import quote

import pytest

from dev.web import Response, page, redirect, serve
from tests.crawling import NO_DELAY, json_lines, run

pytestmark = pytest.mark.slow

HOME, OTHER = "127.0.0.1", "127.20.0.2"
ALLOWED = {"http.private.hosts.allowed": OTHER}


def titled(pages):
    return {path for path, each in pages.items() if each["title"] and each["status"] in ("fetched", "notmodified")}


def leaves(**own):
    return lambda request: own.get(request.path.strip("/") or "home") or page(request.path)


def listing(*urls):
    entries = "".join(f"<url><loc>{url}</loc></url>" for url in urls)
    return Response(f"<urlset>{entries}</urlset>", headers={"Content-Type": "text/xml"})


@pytest.mark.parametrize("parser", ["fast", "soup"])
def test_links_that_are_no_anchors(folder, parser):
    home = Response(
        '<title>Home</title><link rel="NEXT" href="/2"><link rel=alternate hreflang=fi href="/fi">'
        '<link rel=icon href="/i"><embed src="/shown"><object data="/held"></object>'
        '<embed src="/film" type="video/mp4">',
        headers={
            "Link": '</style>; rel=preload\n</x,y>; title="a, b"; rel="next", </true>; rel=canonical\n</f>; rel=font'
        },
    )
    with serve({HOME: leaves(home=home)}) as web:
        pages = folder.crawl(web.url(), settings={"parser.html": parser})
    assert pages.keys() == {"/", "/2", "/fi", "/shown", "/held", "/x,y", "/true"}
    assert pages["/"]["canonical"] == web.url("/true")


def test_translations_and_the_order_of_parameters_can_be_left_alone(folder):
    home = Response('<link rel=alternate hreflang=fi href="/fi"><a href="/?b=1&a=2&utm_id=3"></a>')
    names = ("parser.follow.hreflang", "urlnormalizer.query.sort", "urlnormalizer.tracking.remove")
    with serve({HOME: leaves(home=home)}) as web:
        assert folder.crawl(web.url(), settings=dict.fromkeys(names, False)).keys() == {"/", "/?b=1&a=2&utm_id=3"}


def test_other_rules_move_stored_pages_to_the_new_spelling(folder):
    old_rules = {"urlnormalizer.query.sort": False, "urlnormalizer.tracking.remove": False}
    links = ["/a?utm_source=1", "/b?z=1&y=2", "/c", "/c?fbclid=7"]
    with serve({HOME: lambda request: page(request.path, *links, "/d?utm_id=1", "/d?utm_id=2")}) as web:
        seed = web.url("/?utm_medium=mail")
        folder.crawl(seed, settings=old_rules | {"fetcher.host.budget": 1})
        folder.crawl(seed, *map(web.url, links), settings=old_rules | {"db.max.hops": 0})
        web.clear()
        pages = folder.crawl(seed)
        assert web.paths() == ["/d"]
        titles = {path: pages[path]["title"] for path in titled(pages)}
        moved = {"/": "/?utm_medium=mail", "/a": "/a?utm_source=1", "/b?y=2&z=1": "/b?z=1&y=2"}
        assert titles == moved | {path: path for path in ("/c", "/c?fbclid=7", "/d")}
        web.clear()
        assert titled(folder.crawl(seed, add_days=31)) == titles.keys()
        assert len(web.paths()) == len(set(web.paths()))
        assert titled(folder.crawl(seed, settings=old_rules)) >= {*titles, *moved.values()}


def test_a_rule_file_moves_no_stored_page(folder, tmp_path):
    rule = r"<regex><pattern>\?.*</pattern><substitution></substitution></regex>"
    (rules := tmp_path / "rules.xml").write_text(f"<regex-normalize>{rule}</regex-normalize>")
    with serve({HOME: lambda request: page(request.path, "/a?id=1")}) as web:
        folder.crawl(web.url())
        pages = folder.crawl(web.url(), web.url("/b?id=2"), settings={"urlnormalizer.regex.file": str(rules)})
    assert titled(pages) == {"/", "/a?id=1", "/a", "/b"}


def test_changed_rules_judge_the_table_once(folder, tmp_path):
    (rules := tmp_path / "filter.txt").write_text("-/b\n+.")
    with serve({HOME: {"/": page("Home", "/a", "/b"), "/a": page("A", "/c"), "/b": page("B"), "/c": page("C")}}) as web:
        folder.crawl(web.url(), depth=1)
        for _ in range(2):
            assert titled(folder.crawl(web.url(), settings={"urlfilter.regex.file": str(rules)})) == {"/", "/a", "/c"}
        assert [each["job"] for each in folder.history()[0]].count("Refilter") == 1
        assert "/b" in titled(folder.crawl(web.url()))


def test_alike_pages_that_lead_to_real_ones_are_followed(folder):
    folders = [f"/v{n}/" for n in range(10)]
    site = {"/": page("Home", *folders)} | dict.fromkeys(folders, page("Choose a language", "en/index.html"))
    with serve({HOME: site | {f"{each}en/index.html": page(each) for each in folders}}) as web:
        assert len(titled(folder.crawl(web.url()))) == 21


def test_pages_under_an_older_spelling_survive_a_redirect_to_the_new_one(folder):
    site = {"/": page("Home", "/a?utm_source=x", "/a?utm_source=y")}
    with serve({HOME: lambda request: site.get(request.path) or page("A")}) as web:
        folder.crawl(web.url(), settings={"urlnormalizer.tracking.remove": False})
        site |= dict.fromkeys(("/a?utm_source=x", "/a?utm_source=y"), redirect("/a", 301))
        assert "/a" in titled(folder.crawl(web.url(), add_days=31))
    assert '"title": "A"' in run("show", web.url("/a"), "--dir", folder.location).stdout


@pytest.mark.parametrize("stamp", ["", "Generated in 0.{} s."])
def test_an_error_page_with_relative_links_ends(folder, stamp):
    counter = itertools.count()

    def sorry(request):
        return page("Sorry", "a/", "b/", "c/", text=f"No {request.path} here. {stamp.format(next(counter))}")

    with serve({HOME: sorry}) as web:
        folder.crawl(web.url("/old/"))
    assert len(web.paths()) == 13


def test_pages_that_say_the_same_but_lead_to_others_are_all_followed(folder):
    def gallery(request):
        number = int(request.path.partition("=")[2] or 0)
        hrefs = [f"/photo{number}", *(f"/all?page={n}" for n in range(number, min(30, number + 10)))]
        return Response("<title>Photos</title>" + "".join(f'<a href="{href}"></a>' for href in hrefs))

    with serve({HOME: lambda request: (gallery if "all" in request.path else leaves())(request)}) as web:
        assert {f"/photo{n}" for n in range(30)} <= titled(folder.crawl(web.url("/all")))


def test_links_that_wrap_the_page_at_hand_end(folder):
    def wrapping(request):
        here = quote(request.path, safe="")
        return page(request.path, f"/in?next={here}", f"/up?back={here}")

    with serve({HOME: wrapping}) as web:
        folder.crawl(web.url(), depth=10)
    assert len(web.paths()) == 5


def test_sitemaps_may_lie_on_another_host(folder):
    with serve({HOME: (home := {"/a": page("A"), "/": page("Home")}), OTHER: (other := {"/x": page("X")})}) as web:
        home["/robots.txt"] = Response(f"Sitemap: {web.url('/map', OTHER)}")
        other["/map"] = listing(web.url("/a"), web.url("/x", OTHER))
        assert titled(folder.crawl(web.url(), settings=ALLOWED)) == {"/", "/a"}


@pytest.mark.parametrize("size", [2, 12])
def test_a_cookie_from_a_sign_on_host_is_got_again_when_it_has_expired(folder, size):
    paths = [f"/p{n}" for n in range(size)]
    ticket, codes = "pass=1", itertools.count()

    def home(request):
        if request.path.startswith("/back"):
            return Response(status=302, headers={"Location": "/", "Set-Cookie": ticket})
        if ticket in request.headers.get("cookie", "") or "robots" in request.path:
            return page(request.path, *paths, web.url("/portal", OTHER), text=ticket)
        return redirect(web.url("/who", OTHER))

    with serve({HOME: home, OTHER: {"/who": lambda request: redirect(web.url(f"/back?code={next(codes)}"))}}) as web:
        assert titled(folder.crawl(web.url(), settings=ALLOWED)) == {"/", *paths}
        ticket = "pass=2"
        pages = folder.crawl(web.url(), add_days=31, settings=ALLOWED)
    assert all(ticket in pages[path]["text"] for path in ("/", *paths))
    assert "/portal" not in web.paths()


@pytest.mark.parametrize("answer", [Response(status=202), Response("<script>go()</script>", 202), Response(" ")])
def test_an_answer_without_the_page_does_not_replace_it(folder, answer):
    with serve({HOME: (site := {"/": page("Home", "/a"), "/a": page("A")})}) as web:
        folder.crawl(web.url())
        site["/a"] = answer
        assert folder.crawl(web.url(), add_days=31, settings={"fetcher.retry.count": 0})["/a"]["title"] == "A"


def test_a_refusal_with_retry_after_is_a_pause(folder):
    refusal = Response(status=403, headers={"Retry-After": "0.1"})
    with serve({HOME: {"/": lambda request: refusal if request.count == 1 else page("Home")}}) as web:
        assert folder.crawl(web.url())["/"]["title"] == "Home"


@pytest.mark.parametrize("protocol", ["builtin", "requests"])
def test_a_stream_takes_the_time_limit_once(folder, protocol):
    with serve({HOME: {"/": Response(b"x" * 99, headers={"Content-Type": "audio/aac"}, fault="drip")}}) as web:
        folder.crawl(web.url(), settings={"http.time.limit": 0.4, "http.protocol": protocol})
    assert web.paths() == ["/"]


def test_a_form_token_is_no_change_and_sends_nothing_to_the_index(tmp_path):
    with serve({HOME: {"/": lambda r: Response(f'<p>Terms<input type="hidden" value="{r.count}">')}}) as web:
        crawl = ("crawl", web.url(), "--dir", tmp_path, "--index", "--refetch", *NO_DELAY)
        assert [run(*crawl).stderr.count("index: 0 sent") for _ in range(3)] == [0, 1, 1]
    assert json_lines("export", "--dir", tmp_path)[0]["status"] == "notmodified"


def blog(request):
    if request.path.endswith("feed"):
        return Response(f"<rss><channel><lastBuildDate>{request.count}</lastBuildDate></channel></rss>")
    feed = f'<link rel="alternate" type="application/rss+xml" href="{request.path.rstrip("/")}/feed">'
    return Response(feed + "".join(f'<a href="/{n}">{request.path}</a>' for n in range(4)))


def test_feeds_count_against_the_budget_and_pass_later_filters(folder, tmp_path):
    (rules := tmp_path / "filter.txt").write_text("-feed\n+.")
    with serve({HOME: blog}) as web:
        folder.crawl(web.url(), settings={"fetcher.host.budget": 7})
        assert len(web.paths()) == 7
        web.clear()
        folder.crawl(web.url(), add_days=2, settings={"urlfilter.regex.file": str(rules)})
    assert not any("feed" in path for path in web.paths())


def test_only_the_seeds_feed_stays_daily_while_nothing_is_new(folder):
    with serve({HOME: blog}) as web:
        for day in (0, 1.1, 2.2):
            web.clear()
            folder.crawl(web.url(), add_days=day)
    assert sorted(web.paths()) == ["/", "/feed"]
