"""`http.headers` and `http.cookies`."""

import pytest
import requests

from crawltune.config.load import load_settings
from crawltune.errors import BadInputError
from dev.web import Response, page, serve
from tests.crawl.test_login import Members, settings  # noqa: F401 - a fixture

HOME = "127.0.0.1"
NO_COOKIES = {"http.cookies": False}
both = pytest.mark.parametrize("protocol", ["builtin", "requests"])


@both
def test_every_request_has_the_headers(folder, protocol):
    headers = ["accept-language: de, en;q=0.5", "ACCEPT: text/html", "X-Author: a: b"]
    with serve({HOME: {"/": page("Home", "/a"), "/a": page("A")}}) as web:
        folder.crawl(web.url(), settings={"http.headers": headers, "http.protocol": protocol})
    seen = [tuple(map(hit.headers.get, ("accept-language", "accept", "x-author"))) for hit in web.log]
    assert seen == [("de, en;q=0.5", "text/html", "a: b")] * 3


@pytest.mark.parametrize(
    ("given", "said"),
    [
        *((f"A: hush{each}B: b", "printable ASCII") for each in ("\r\n", "\r", "\0", "\x7f", "\x85", "é")),
        *((each, "Name: value") for each in ("hush", "A b: hush", ": hush", "A : hush", 5, [5])),
        (["A: hush\nB: b"], "line break"),
        ("A: hush\na: b", "A twice"),
        *((f"{each}: hush", "HTTP client") for each in ("host", "Content-Length", "Transfer-Encoding", "Connection")),
        ("If-None-Match: hush", "http.enable.if.modified.since.header"),
        ("User-Agent: hush", "http.agent.name"),
        *(
            (f"{each}: hush", "http.auth.file")
            for each in ("Authorization", "cookie", "Proxy-Authorization", "X-Api-Key", "apikey", "Private-Token")
        ),
        *((f"{each}: hush", "http.auth.file") for each in ("X-Pass", "X-Access-Code", "X-Protection-Bypass")),
        *(
            (f"X-Who: {each}", "http.auth.file")
            for each in (
                "Bearer hush",
                "hush_3f9a1c07be52d846",
                "hush 1b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4bed",
                "hushQzXwErTyUiOpAs",
                "user=ann; token=hush",
                "https://ann:hush@example.org/",
            )
        ),
    ],
)
def test_what_is_refused_is_explained_without_its_value(given, said):
    with pytest.raises(BadInputError, match=said) as error:
        load_settings(None, {"http.headers": given})
    assert "hush" not in str(error.value)


@pytest.mark.parametrize(
    "line",
    [
        "Accept: application/vnd.example.v3+json, application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        "X-Requested-With: XMLHttpRequest",
        "X-Job: nightly-crawl-2026-01-15",
        "Referer: https://example.org:8443/a?b=c",
        "From: ann@example.org",
    ],
)
def test_what_is_no_secret_is_taken(line):
    assert load_settings(None, {"http.headers": line}).given == {"http.headers": line}


@pytest.mark.parametrize(
    "text",
    [
        'http.headers = ["Accept-Language: de, en"]',
        'http.headers = """\n  accept-language:de, en\n\n"""',
        "<configuration><property><name>http.accept.language</name><value>de,\n en</value></property></configuration>",
    ],
)
def test_the_ways_to_write_it_in_a_file(tmp_path, text):
    (file := tmp_path / "settings").write_text(text)
    assert load_settings(str(file)).given == {"http.headers": "Accept-Language: de, en"}


def shop():
    return {"/": Response("<a href=/a>a</a>", headers={"Set-Cookie": "seen=1\nlogin=theirs"}), "/a": page("A")}


@both
def test_without_cookies_neither_stored_nor_new_ones_are_sent(folder, protocol):
    with serve({HOME: shop()}) as web:
        folder.crawl(web.url(), settings={"http.protocol": protocol})
        assert "seen=1" in web.log[-1].headers["cookie"]
        web.clear()
        folder.crawl(web.url(), add_days=40, settings=NO_COOKIES | {"http.protocol": protocol})
    assert sorted(web.paths()) == ["/", "/a"]
    assert [hit.path for hit in web.log if "cookie" in hit.headers] == []


def own_session():
    session = requests.Session()
    session.cookies.set("login", "ours", domain=HOME, path="/")
    return session


def test_without_cookies_a_users_session_sends_only_its_own(folder):
    site = shop() | {"/robots.txt": Response(headers={"Set-Cookie": "early=1\nlogin=theirs"})}
    with serve({HOME: site}) as web:
        folder.crawl(web.url(), settings=NO_COOKIES | {"http.requests.session": f"{__name__}:own_session"})
    assert [hit.headers.get("cookie") for hit in web.log] == ["login=ours"] * 3


def test_without_cookies_a_login_keeps_and_renews_only_its_own(folder, settings):  # noqa: F811
    site = Members()

    def rotating(request):
        if (response := site(request)) and request.path in site.pages and response.status == 200:
            site.sessions.append(f"next{len(site.sessions)}")
            response.headers["Set-Cookie"] = f"id={site.sessions[-1]}\nseen=1"  # Members refuses a second cookie
        return response

    with serve({HOME: rotating}) as web:
        pages = folder.crawl(web.url(), settings=settings | NO_COOKIES)
    assert ([pages[f"/{n}"]["title"] for n in range(3)], site.tries) == (["Page 0", "Page 1", "Page 2"], 1)
