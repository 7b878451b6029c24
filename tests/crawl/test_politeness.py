"""Audited from the server's side."""

from dev.web import Response, page, redirect, serve

HOME = "127.0.0.1"


def chain():
    return {"/": page("Home", "/a", "/b"), "/a": page("A", "/c"), "/b": page("B"), "/c": page("C")}


def test_the_delay_holds_within_rounds_between_rounds_and_between_runs(folder):
    hosts = [f"127.20.0.{n}" for n in range(1, 6)]
    with serve({host: chain() | {"/b": Response(fault="drop")} for host in hosts}) as web:
        settings = {"fetcher.server.delay": 0.6, "fetcher.retry.count": 1, "mapreduce.job.maps": 3}
        for depth in (1, None):
            folder.crawl(*(web.url("/", host) for host in hosts), depth=depth, settings=settings)
    for host in hosts:
        assert sorted(web.paths(host)) == ["/", "/a", "/b", "/b", "/c"]
        assert min(web.gaps(host)) >= 0.6


def test_robots_rules_and_crawl_delay_are_obeyed(folder):
    robots = "User-agent: *\nDisallow: /\n\nUser-agent: Testbot/2.0\nDisallow: /b\nCrawl-delay: 0.5\n"
    with serve({HOME: chain() | {"/robots.txt": Response(robots)}}) as web:
        pages = folder.crawl(web.url(), settings={"http.agent.name": "testbot"})
    assert web.paths() == ["/", "/a", "/c"]
    assert min(web.gaps(HOME)) >= 0.5
    assert (pages["/b"]["status"], pages["/b"]["error"]) == ("blocked", "forbidden by robots.txt")
    assert all(hit.headers["user-agent"].startswith("testbot") for hit in web.log)


def test_a_crawl_delay_beyond_the_limit_blocks_the_site(folder):
    with serve({HOME: chain() | {"/robots.txt": Response("User-agent: *\nCrawl-delay: 3600")}}) as web:
        home = folder.crawl(web.url())["/"]
    assert web.paths() == []
    assert "fetcher.max.crawl.delay" in home["error"]


def test_retry_after_pauses_the_whole_host(folder):
    refusals = [Response(status=429, headers={"Retry-After": "1"})]
    leaves = dict.fromkeys(("/a", "/b"), lambda request: refusals.pop() if refusals else page("Leaf"))
    with serve({HOME: chain() | leaves}) as web:
        pages = folder.crawl(web.url())
    assert {each["status"] for each in pages.values()} == {"fetched"}
    assert web.gaps(HOME)[[hit.status for hit in web.log].index(429)] >= 1


def test_nofollow_in_a_page_or_a_header(folder):
    site = {
        "/": page("Home", "/meta", "/header"),
        "/meta": Response('<meta name=ROBOTS content="NoFollow"><a href="/x">x</a>'),
        "/header": Response('<a href="/y">y</a>', headers={"X-Robots-Tag": "crawltune: nofollow"}),
    }
    with serve({HOME: site}) as web:
        assert sorted(folder.crawl(web.url())) == ["/", "/header", "/meta"]


def test_robots_redirected_to_another_host_keeps_that_hosts_delay(folder):
    other, home = "127.20.0.2", {"/": page("Home")}
    with serve({HOME: home, other: {"/": page("Other")}}) as web:
        home["/robots.txt"] = redirect(web.url("/robots.txt", other))
        settings = {"fetcher.server.delay": 0.3, "mapreduce.job.maps": 1}
        pages = folder.crawl(web.url(), web.url("/", other), settings=settings)
    assert [each["status"] for each in pages.values()] == ["fetched"] * 2
    assert min(web.gaps(other)) >= 0.3
