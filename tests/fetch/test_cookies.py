import pytest

from crawltune.fetch.cookies import MAX_COOKIES, Cookies


@pytest.mark.parametrize(
    ("received", "url", "sent"),
    [
        (["a=1"], "http://s.test/shop/x", "a=1"),
        (["a=1"], "http://s.test/shopping", ""),
        (["a=1; Path=/", "b=2; path=/shop"], "http://s.test/shop?q", "b=2; a=1"),
        (["a=1", "a=2"], "http://s.test/shop", "a=2"),
        (["a=1", "a=; Max-Age=0"], "http://s.test/shop", ""),
        (["a=1; Expires=Thu, 01 Jan 1970 00:00:01 GMT"], "http://s.test/shop", ""),
        (["a=1; Expires=never"], "http://s.test/shop", "a=1"),
        (["a=1; Secure"], "http://s.test/shop", ""),
        (["a=1; Secure"], "https://s.test/shop", "a=1"),
        (["a=\x01", "bare"], "http://s.test/shop", ""),
    ],
)
def test_what_is_sent_back(received, url, sent):
    jar = Cookies("[]")
    for cookie in received:
        jar.take("http://s.test/shop/cart", cookie, now=100)
    assert Cookies(jar.dump()).header(url, now=101) == sent


def test_the_oldest_cookies_give_way():
    jar = Cookies("[]")
    for number in range(MAX_COOKIES + 1):
        jar.take("http://s.test/", f"c{number}=1", now=0)
    assert jar.header("http://s.test/", now=0).split("; ") == [f"c{n}=1" for n in range(1, MAX_COOKIES + 1)]
