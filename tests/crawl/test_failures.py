"""A page or a host that fails costs only itself, and is recorded with its reason."""

import pytest

from dev.postgres import free_port
from dev.web import Response, page, serve

HOME = "127.0.0.1"
BROKEN_GZIP = Response(b"\x1f\x8b" + b"junk" * 9, headers={"Content-Encoding": "gzip"})


@pytest.mark.parametrize(
    ("response", "status", "reason", "requests"),
    [
        (Response(status=404), "gone", "HTTP 404", 1),
        (Response(status=500), "unfetched", "HTTP 500", 2),
        (Response(fault="drop"), "unfetched", "reset:", 2),
        (Response(b"x" * 999, fault="cut"), "unfetched", "reset: the body was cut short", 2),
        (Response(fault="hang"), "unfetched", "http.timeout", 2),
        (Response(b"x" * 999, fault="drip"), "unfetched", "http.time.limit", 2),
        (Response(headers={"X-Long": "x" * 70_000}), "unfetched", "protocol:", 2),
        (BROKEN_GZIP, "fetched", "cannot be parsed: the body is not valid gzip", 1),
    ],
)
@pytest.mark.parametrize("protocol", ["builtin", "requests"])
@pytest.mark.slow
def test_a_bad_page(folder, protocol, response, status, reason, requests):
    settings = {"http.timeout": 500, "http.time.limit": 0.8, "fetcher.retry.count": 1, "http.protocol": protocol}
    with serve({HOME: {"/": page("Home", "/bad", "/good"), "/bad": response, "/good": page("Good")}}) as web:
        pages = folder.crawl(web.url(), settings=settings)
    assert (pages["/good"]["status"], pages["/bad"]["status"]) == ("fetched", status)
    assert reason in pages["/bad"]["error"]
    assert web.paths().count("/bad") == requests
    assert reason in folder.summary()
    assert not folder.result().failure


def test_a_passing_failure_is_tried_again_in_the_same_run(folder):
    with serve({HOME: {"/": lambda request: Response(status=503) if request.count < 3 else page("Back")}}) as web:
        home = folder.crawl(web.url())["/"]
    assert (home["status"], home["title"], home["error"]) == ("fetched", "Back", None)


@pytest.mark.parametrize("response", [Response(status=500), Response(status=410), BROKEN_GZIP])
@pytest.mark.slow
def test_a_failed_refetch_keeps_the_last_good_copy(folder, response):
    with serve({HOME: (site := {"/": page("Good", text="still here")})}) as web:
        folder.crawl(web.url())
        for site["/"] in (response, BROKEN_GZIP, response):
            home = folder.crawl(web.url(), add_days=100)["/"]
    assert home["error"]
    assert home["title"] == "Good"
    assert "still here" in home["text"]


def test_a_host_without_an_answer_on_robots_is_left_alone_until_the_next_run(folder):
    with serve({HOME: (site := {"/robots.txt": Response(status=503), "/": page("Home")})}) as web:
        home = folder.crawl(web.url())["/"]
        assert [hit.path for hit in web.log] == ["/robots.txt"] * 4
        assert (home["status"], home["error"]) == ("unfetched", "robots.txt is unavailable: HTTP 503")
        assert folder.result().failure
        del site["/robots.txt"]
        assert folder.crawl(web.url())["/"]["status"] == "fetched"


@pytest.mark.slow
def test_a_dead_port_does_not_pause_its_host(folder):
    chain = {f"/{n}": page("Step", f"/{n + 1}", f"http://{HOME}:{free_port()}/dead{n}") for n in range(7)}
    with serve({HOME: chain}) as web:
        pages = folder.crawl(web.url("/0"), settings={"fetcher.retry.count": 1})
    assert pages["/6"]["status"] == "fetched"
    assert "connection refused" in pages["/dead0"]["error"]
