"""`http.headers` and `http.cookies` in the browser."""

import pytest

from dev.web import serve
from tests.browser.test_rules import AUTO, HOME, data, shell

pytestmark = pytest.mark.services


def test_scripts_requests_have_the_headers_and_their_own_accept(folder):
    script = "get('/data', {headers: {Accept: 'text/csv'}}).then((text) => show(`${text} ${navigator.language}`))"
    headers = ["Accept-Language: de-CH,de;q=0.7", "Accept: text/html", "X-Team: a"]
    with serve({HOME: {"/": shell(script), "/data": data("Sprache")}}) as web:
        pages = folder.crawl(web.url(), settings=AUTO | {"http.headers": headers})
    assert pages["/"]["text"] == "Sprache de-CH"
    assert {(hit.headers["accept-language"], hit.headers["x-team"]) for hit in web.log} == {("de-CH,de;q=0.7", "a")}
    assert [hit.headers["accept"] for hit in web.log if hit.path == "/data"] == ["text/csv"]


@pytest.mark.parametrize("keeps", [True, False])
def test_a_page_sees_and_sends_an_earlier_ones_cookies_only_if_they_are_kept(folder, keeps):
    first = shell("document.cookie = 'script=1'; get('/data').then(() => show('<a href=/b>Next page</a>'))")
    first.headers["Set-Cookie"] = "server=1"
    site = {"/": first, "/data": data("x"), "/b": shell("show(`Cookies: ${document.cookie}`)")}
    with serve({HOME: site}) as web:
        text = folder.crawl(web.url(), settings=AUTO | {"http.cookies": keeps})["/b"]["text"]
    assert ("Cookies:" in text, "server=1" in text, "script=1" in text) == (True, keeps, keeps)
    assert any("cookie" in hit.headers for hit in web.log) == keeps
