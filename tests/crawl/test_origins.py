"""Credentials stay with their origin and scheme."""

import os
import ssl

import pytest
import requests

from crawltune.engines.inline import InlineEngine
from dev.web import Response, page, redirect, serve
from tests.archives import everything_stored
from tests.certificates import self_signed

HOME, OTHER = "127.20.0.1", "127.20.0.2"
SECRET = "open-sesame"
LOGIN = f'["{HOME}".login]\nurl = "/signin"\nfields = {{ pass = "{SECRET}" }}'
SESSION = {"http.requests.session": f"{__name__}:full_session", "http.private.hosts.allowed": OTHER}


def full_session():
    session = requests.Session()
    session.auth = ("reader", SECRET)
    session.headers["X-Key"] = SECRET
    session.cookies["own"] = SECRET
    session.params = {"key": SECRET}
    session.cert = os.environ.get("TEST_CLIENT_CERTIFICATE")
    return session


@pytest.fixture
def tls(folder, tmp_path, monkeypatch):
    context = self_signed(tmp_path, HOME, OTHER)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "server.pem"))
    folder.engine = InlineEngine(1)  # the shared workers do not see that variable
    return context


def auth_file(tmp_path, text):
    (file := tmp_path / "auth.toml").write_text(text)
    return {"http.auth.file": str(file)}


def assert_anonymous(hits):
    assert hits
    for hit in hits:
        assert not hit.headers.keys() & {"authorization", "x-key", "cookie"}
        assert SECRET not in hit.path


@pytest.mark.parametrize("source", ["file", "session"])
def test_http_gets_nothing_of_a_site_that_is_seeded_by_https(folder, tmp_path, tls, source):
    def site(request):
        path = request.path.partition("?")[0]
        if path in ("/robots.txt", "/moved"):
            return redirect(plain.url(path))
        links = f"<a href=/a>A</a><a href={plain.url('/old')}>Old</a>"
        return Response(links, headers={"Set-Cookie": f"id={SECRET}"})

    old = {"/old": Response(status=401), "/moved": page("Moved", "/next")}
    with serve({HOME: old}) as plain, serve({HOME: site}, tls) as secure:
        settings = SESSION if source == "session" else auth_file(tmp_path, f'["{HOME}"]\nusername = "reader"')
        folder.crawl(secure.url(), secure.url("/moved"), settings=settings)
    assert set(plain.paths()) == {"/old", "/moved", "/next"}
    assert_anonymous(plain.log)
    assert all("authorization" in hit.headers for hit in secure.log)
    assert f"id={SECRET}" in next(hit for hit in secure.log if hit.path.startswith("/a")).headers["cookie"]
    assert f"for {plain.url('')}" in folder.summary()
    assert SECRET.encode() not in everything_stored(folder)


def test_a_session_is_for_the_seeds_origins_alone(folder):
    def home(request):
        path, _, query = request.path.partition("?")
        return redirect(web.url(f"/there?a=1&{query}", OTHER)) if path == "/away" else page("Home", beside.url())

    with serve({HOME: {}}) as beside, serve({HOME: home, OTHER: lambda request: page("Other")}) as web:
        folder.crawl(web.url(), web.url("/away"), settings=SESSION)
    assert web.paths(OTHER) == ["/there?a=1"]
    assert_anonymous([hit for hit in web.log if hit.host == OTHER])
    assert_anonymous(beside.log)
    for hit in (each for each in web.log if each.host == HOME):
        assert (hit.headers["x-key"], hit.headers["cookie"]) == (SECRET, f"own={SECRET}")
        assert hit.path.endswith(f"?key={SECRET}")
    assert SECRET.encode() not in everything_stored(folder)


def test_a_sessions_client_certificate_is_shown_to_no_other_host(folder, tmp_path, tls, monkeypatch):
    monkeypatch.setenv("TEST_CLIENT_CERTIFICATE", str(tmp_path / "server.pem"))
    tls.verify_mode = ssl.CERT_REQUIRED
    tls.load_verify_locations(tmp_path / "server.pem")
    with serve({HOME: lambda request: page("Home", web.url("/", OTHER)), OTHER: {}}, tls) as web:
        pages = folder.crawl(web.url(), settings=SESSION | {"db.ignore.external.links": False})
    assert {hit.host for hit in web.log} == {HOME}
    assert pages[web.url("/", OTHER)]["error"]


@pytest.mark.parametrize("way", ["307", "308", "action", "cookie"])
def test_a_login_does_not_go_from_https_to_http_even_if_the_seed_is_http(folder, tmp_path, tls, way):
    def site(request):
        if request.method == "GET":
            return Response(
                f"<form method=post action={plain.url('/in') if way == 'action' else '/'}><input name=pass>"
            )
        if way == "cookie":
            return Response(status=303, headers={"Location": plain.url("/in"), "Set-Cookie": f"id={SECRET}"})
        return redirect(plain.url("/in"), int(way))

    old = {"/signin": lambda request: redirect(secure.url("/signin")), "/": page("Home")}
    with serve({HOME: old}) as plain, serve({HOME: site}, tls) as secure:
        folder.crawl(plain.url(), settings=auth_file(tmp_path, LOGIN))
    assert "/signin" in secure.paths()
    assert "/in" not in plain.paths()
    assert_anonymous(plain.log)
    assert way == "cookie" or f"would send the password to {plain.url('')}" in folder.summary()
