"""Cookies on their way between the hosts of a domain, and between rounds."""

import pytest

from crawltune.engines.inline import InlineEngine
from dev.web import Response, page, redirect, serve
from tests.archives import everything_stored

HELP, WWW, OTHER = "127.0.0.1", "127.20.0.2", "127.20.0.3"
SETTINGS = {"http.private.hosts.allowed": "127.20.0.0/24", "mapreduce.job.maps": 2}


@pytest.fixture
def folder(folder, names):
    names.update({"help.shop.test": HELP, "www.shop.test": WWW, "other.test": OTHER})
    folder.engine = InlineEngine(2)  # no worker knows the names
    return folder


def setting(response, *cookies):
    response.headers["Set-Cookie"] = "\n".join(cookies)
    return response


def cookies_at(web, host, path):
    return [hit.headers.get("cookie") for hit in web.log if (hit.host, hit.path) == (host, path)]


def test_a_cookie_for_a_domain_opens_its_other_host_and_is_got_again(folder):
    def guarded(request):
        if request.path == "/robots.txt" or request.headers.get("cookie") == consent:
            return page("Help", "/a", "/b", text=consent)
        return redirect(web.url("/consent", "www.shop.test"))

    def gate(request):
        return setting(redirect(web.url("/start", "help.shop.test")), f"{consent}; Domain=shop.test", "basket=7")

    with serve({HELP: guarded, WWW: {"/consent": gate}}) as web:
        for consent, days in (("consent=1", 0), ("consent=2", 31)):
            pages = folder.crawl(web.url("/", "help.shop.test"), add_days=days, settings=SETTINGS)
            assert consent in pages[web.url("/a", "help.shop.test")]["text"]


@pytest.mark.parametrize("is_accepted", [True, False])
def test_a_page_that_a_consent_host_leads_back_to_is_asked_once_more(folder, is_accepted):
    def guarded(request):
        if is_accepted and "cookie" in request.headers:
            return page("Help")
        return redirect(web.url(f"/consent?n={request.count}", "www.shop.test"))

    def gate(request):
        return setting(redirect(web.url("/", "help.shop.test")), "consent=1; Domain=shop.test")

    with serve({HELP: {"/": guarded}, WWW: {"/consent?n=1": gate, "/consent?n=2": gate}}) as web:
        pages = folder.crawl(seed := web.url("/", "help.shop.test"), settings=SETTINGS)
    assert web.paths(HELP) == ["/", "/"]
    assert pages[seed]["status"] == ("fetched" if is_accepted else "redirect")


def test_a_cookie_is_deleted_by_its_date_in_another_round(folder):
    site = {"/": setting(page("Home", "/a"), "a=1", "b=2", "c=3; Domain=test"), "/b": page("B")}
    site["/a"] = setting(page("A", "/b"), "a=; Expires=Thu, 01-Jan-70 00:00:01 GMT")
    with serve({HELP: site}) as web:
        folder.crawl(web.url("/", "help.shop.test"))
    assert cookies_at(web, HELP, "/b") == ["b=2"]


def test_a_cookie_that_came_with_credentials_goes_to_no_other_host(folder, tmp_path):
    (auth := tmp_path / "auth.toml").write_text('["help.shop.test"]\nusername = "reader"')
    home = setting(page("Home", "/a"), "id=open-sesame; Domain=shop.test")
    with serve({HELP: {"/": home}, WWW: {"/": setting(page("Shop", "/a"), "consent=1; Domain=shop.test")}}) as web:
        seeds = [web.url("/", name) for name in ("help.shop.test", "www.shop.test")]
        folder.crawl(*seeds, settings=SETTINGS | {"http.auth.file": str(auth)})
    assert cookies_at(web, HELP, "/a") == ["consent=1; id=open-sesame"]
    assert cookies_at(web, WWW, "/a") == ["consent=1"]
    assert b"open-sesame" not in everything_stored(folder)


def test_the_seeds_of_a_session_share_its_cookies(folder):
    home = setting(page("Home"), "id=open-sesame; Domain=shop.test")
    with serve({HELP: {"/": home}, WWW: {"/": page("Shop", "/a"), "/a": Response("A")}}) as web:
        seeds = [web.url("/", name) for name in ("help.shop.test", "www.shop.test")]
        folder.crawl(*seeds, settings=SETTINGS | {"http.requests.session": "requests:Session"})
    assert cookies_at(web, WWW, "/a") == ["id=open-sesame"]
    assert b"open-sesame" not in everything_stored(folder)
