"""Passwords reach the host that they are for, and nothing else."""

import gzip
from base64 import b64encode

import pytest
import requests

from crawltune.errors import BadInputError
from crawltune.fetch.auth.access import Access
from dev.web import page, redirect, serve
from tests.crawling import snapshot

HOME, OTHER, PROXY = "127.0.0.1", "127.20.0.2", "127.20.0.9"
SECRET = "open-sesame"
BASIC = b64encode(f"reader:{SECRET}".encode()).decode()


def own_session():
    session = requests.Session()
    session.headers["X-Own"] = "yes"
    return session


def assert_no_trace(folder):
    stored = [
        gzip.decompress(data) if path.suffix == ".gz" else data for path, data in snapshot(folder.location).items()
    ]
    everything = b"".join(stored) + repr((folder.said, folder.history(), folder.table("host"))).encode()
    assert SECRET.encode() not in everything
    assert BASIC.encode() not in everything


@pytest.mark.parametrize("protocol", ["builtin", "requests"])
def test_credentials_go_only_to_their_host(folder, tmp_path, protocol):
    (file := tmp_path / "auth.toml").write_text(
        f'["{HOME}"]\nusername = "reader"\npassword = "{SECRET}"\nheaders = {{x-key = "{SECRET}"}}'
    )
    with serve({HOME: (home := {}), OTHER: {"/": page("Other")}}) as web:
        home["/robots.txt"], home["/"] = (redirect(web.url(path, OTHER)) for path in ("/robots.txt", "/"))
        settings = {"http.auth.file": str(file), "http.private.hosts.allowed": OTHER, "http.protocol": protocol}
        folder.crawl(web.url(), settings=settings | {"http.agent.url": "https://example.org/bot"}, tune="continuous")
    seen = {(hit.host, hit.headers.get("authorization"), hit.headers.get("x-key")) for hit in web.log}
    assert seen == {(HOME, f"Basic {BASIC}", SECRET), (OTHER, None, None)}
    assert all(hit.headers["user-agent"].endswith(" (+https://example.org/bot)") for hit in web.log)
    assert_no_trace(folder)


@pytest.mark.parametrize("protocol", ["builtin", "requests"])
def test_a_proxy_gets_every_request_but_the_exceptions(folder, protocol):
    with serve({HOME: {}, OTHER: {"/": page("Direct")}, PROXY: lambda request: page("Proxied")}) as web:
        proxy = {"host": PROXY, "port": web.port, "username": "reader", "password": SECRET, "exception.list": OTHER}
        settings = {f"http.proxy.{name}": value for name, value in proxy.items()} | {"http.protocol": protocol}
        pages = folder.crawl(web.url(), web.url("/", OTHER), settings=settings)
    assert (pages["/"]["title"], web.paths(PROXY)) == ("Proxied", [web.url("/robots.txt"), web.url()])
    seen = {(hit.host, hit.headers.get("proxy-authorization")) for hit in web.log}
    assert seen == {(PROXY, f"Basic {BASIC}"), (OTHER, None)}
    assert_no_trace(folder)


def test_a_users_own_session(folder):
    with serve({HOME: {"/": page("Home")}}) as web:
        folder.crawl(web.url(), settings={"http.requests.session": f"{__name__}:own_session"})
        with pytest.raises(BadInputError, match="Cannot load"):
            folder.crawl(web.url(), settings={"http.requests.session": f"{__name__}:missing"})
    assert [hit.headers["x-own"] for hit in web.log] == ["yes", "yes"]


@pytest.mark.parametrize(
    ("name", "urls"),
    [("a.test", [0, 1, 2]), ("A.test:443", [1]), ("a.test:8080", [2]), ("https://a.test/", [1])],
)
def test_an_entry_names_a_host_a_port_or_an_origin(tmp_path, name, urls):
    (file := tmp_path / "auth.toml").write_text(f'["{name}"]\nusername = "u"')
    every = ["http://a.test/", "https://a.test/x", "http://a.test:8080/", "http://sub.a.test/"]
    assert [n for n, url in enumerate(every) if Access(str(file)).headers(url)] == urls


@pytest.mark.parametrize(
    ("seeds", "urls"),
    [
        ("http://a.test https://b.test", [0, 1, 2]),
        ("https://a.test", [1]),
        ("https://a.test http://a.test:8080", [1, 2]),
        ("http://b.test", [0, 1, 2]),
        ("https://b.test", [1]),
    ],
)
def test_the_seeds_decide_whether_a_bare_host_holds_for_http(tmp_path, seeds, urls):
    (file := tmp_path / "auth.toml").write_text('["a.test"]\nusername = "u"')
    every = ["http://a.test/", "https://a.test/x", "http://a.test:8080/"]
    assert [n for n, url in enumerate(every) if Access(str(file), seeds.split()).headers(url)] == urls


@pytest.mark.parametrize(
    "text",
    [
        f'[a.test]\npassword = "{SECRET}"',
        f"[a]\npassword = {SECRET}",
        f'[a]\nheaders = {{k = "{SECRET}\\n"}}',
        '["a/b"]',
    ],
)
def test_a_faulty_file_is_refused_without_showing_a_secret(tmp_path, text):
    (file := tmp_path / "auth.toml").write_text(text)
    with pytest.raises(BadInputError, match=r"auth\.toml") as error:
        Access(str(file))
    assert SECRET not in str(error.value)
