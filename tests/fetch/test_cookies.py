import time

import pytest

from crawltune.fetch.auth.access import Access
from crawltune.fetch.auth.cookies import MAX_COOKIES, Cookies, DomainCookies, stored_cookies
from crawltune.fetch.auth.stored_cookies import HostCookies, TaskCookies
from crawltune.model.host import Host
from crawltune.urls.normalize import host_of


def sent_to(url, *stored):
    jar = Cookies(host_of(url), DomainCookies())
    for each in stored:
        jar.add(stored_cookies(each))
    return jar.header(url)


@pytest.mark.parametrize(
    ("received", "url", "sent"),
    [
        (["a=1"], "http://s.test/shop/x", "a=1"),
        (["a=1"], "http://s.test/shopping", ""),
        (["a=1; Path=/", "b=2; path=/shop"], "http://s.test/shop?q", "b=2; a=1"),
        (["a=1; Path=/", "a=2"], "http://s.test/shop", "a=2; a=1"),
        (["a=1; Path=/x; Path=shop"], "http://s.test/shop", "a=1"),
        (["a=1", "a=2"], "http://s.test/shop", "a=2"),
        (["a=1", "a=2; Domain=s.test"], "http://s.test/shop", "a=2"),
        (["a=1; Domain=s.test", "a=; Max-Age=0"], "http://s.test/shop", ""),
        (["a=1", "a=; Max-Age=0"], "http://s.test/shop", ""),
        (["a=1; Max-Age=60; Expires=Thu, 01 Jan 1970 00:00:00 GMT"], "http://s.test/shop", "a=1"),
        (['a="x y"; Max-Age=soon; Version=1; Port=1'], "http://s.test/shop", 'a="x y"'),
        (["a=1; Secure"], "http://s.test/shop", ""),
        (["a=1; Secure"], "https://s.test/shop", "a=1"),
        (["a=\x01", "bare"], "http://s.test/shop", ""),
    ],
)
def test_what_is_sent_back(received, url, sent):
    jar = Cookies("s.test", DomainCookies())
    for cookie in received:
        jar.take("http://s.test/shop/cart", cookie, time.time())
    assert sent_to(url, jar.dump()) == sent


@pytest.mark.parametrize(
    ("date", "is_kept"),
    [
        ("Thu, 01 Jan 1970 00:00:00 GMT", False),
        ("Thu, 01-Jan-70 00:00:01 GMT", False),
        ("Wed, 31 Dec 1969 23:59:59 GMT", False),
        ("Mon, 01 Jan 0001 00:00:00 GMT", False),
        ("Sun Nov  6 08:49:37 1994", False),
        ("Fri, 01-Jan-66 00:00:00 GMT", True),
        ("Tue, 01-Jan-69 00:00:00 GMT", True),
        ("Fri, 31 Dec 9999 23:59:59 GMT", True),
        ("31 Feb 1999 00:00:00", True),
        ("never", True),
    ],
)
def test_dates(date, is_kept):
    jar = Cookies("s.test", DomainCookies())
    jar.take("http://s.test/", f"a=1; Expires={date}", time.time())
    assert bool(jar.header("http://s.test/")) == is_kept


@pytest.mark.parametrize(
    ("setter", "domain", "asked", "is_sent"),
    [
        ("www.s.test", ".S.test", "a.help.s.test", True),
        ("www.s.test", "s.test", "s.test", True),
        ("www.s.test", "", "s.test", False),
        ("s.test", "", "www.s.test", False),
        ("www.s.test", "help.s.test", "help.s.test", False),
        ("news.test", "s.test", "s.test", False),
        ("a.co.uk", "co.uk", "b.co.uk", False),
        ("a.github.io", "github.io", "b.github.io", False),
        ("github.io", "github.io", "b.github.io", False),
        ("github.io", "github.io", "github.io", True),
        ("localhost", "localhost", "localhost", True),
        ("127.0.0.1", "127.0.0.1", "127.0.0.1", True),
        ("127.0.0.1", "0.0.1", "128.0.0.1", False),
        ("[::1]", "", "[::1]", True),
    ],
)
def test_domains(setter, domain, asked, is_sent):
    shared = DomainCookies()
    jars = {host: Cookies(host, shared) for host in (setter, asked)}
    jars[setter].take(f"http://{setter}:81/", f"a=1; Domain={domain}", time.time())
    assert bool(jars[asked].header(f"http://{asked}:81/")) == is_sent


def test_an_older_copy_does_not_bring_back_a_deleted_cookie():
    jar = Cookies("www.s.test", DomainCookies())
    jar.take("http://www.s.test/", "a=1; Domain=s.test", time.time() - 1)
    older = jar.dump()
    jar.take("http://www.s.test/", "a=; Domain=s.test; Max-Age=0", time.time())
    assert (sent_to("http://s.test/", older), sent_to("http://s.test/", jar.dump(), older)) == ("a=1", "")


def test_cookies_of_earlier_formats_are_sent():
    stored = '[["a", "/", "1", false, null], ["b", "/", "2", true, 4e9, false], ["c", "/", "3", false, 5]]'
    assert sent_to("https://s.test/", stored) == "a=1; b=2"


def test_a_sessions_cookies_that_an_earlier_release_stored_are_encrypted():
    host = Host("s.test", cookies='[["id", "/", "open-sesame", false, null, true]]', next_request_time=time.time())
    task = TaskCookies(Access("", ["https://s.test"], "key"), 1.0, [])
    HostCookies(host, task).store(None)
    assert "open-sesame" not in repr(host)
    assert HostCookies(host, task).header("https://s.test/") == "id=open-sesame"


def test_the_oldest_cookies_give_way():
    jar = Cookies("s.test", DomainCookies())
    for number in range(MAX_COOKIES + 1):
        jar.take("http://s.test/", f"c{number}=1", now=number)
    assert set(jar.header("http://s.test/").split("; ")) == {f"c{n}=1" for n in range(1, MAX_COOKIES + 1)}
