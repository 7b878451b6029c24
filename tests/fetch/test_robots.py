import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawltune.fetch.politeness.robots import MAX_BYTES, Robots, robots_text
from crawltune.policy.hosts import MAX_RETRY_AFTER, retry_after


@pytest.mark.parametrize(
    ("body", "path", "allowed"),
    [
        (b"\xef\xbb\xbfUser-agent: *\rDisallow: /a", "/a", False),
        ("User-agent: *\r\nDisallow: /a".encode("utf-16"), "/a", False),
        (b"User-agent: CrawlTune/0.1\nDisallow: /a", "/a", False),
        (b"User-agent: crawl\nDisallow: /", "/a", True),
        (b"User-agent: *\nDisallow: /\nUser-agent: crawltune\nDisallow: /b", "/a", True),
        (b"User-agent: *\nDisallow: /a\nAllow: /a/b", "/a/b", True),
        (b"User-agent: *\nDisallow: /*.csv$", "/x/y.csv", False),
        ("User-agent: *\nDisallow: /é".encode(), "/%C3%A9", False),
        (b"User-agent: *\n#" + b"x" * (MAX_BYTES - 27) + b"\nDisallow: /cut-in-half", "/a", True),
    ],
    ids=range(9),
)
def test_rules(body, path, allowed):
    assert Robots(robots_text(body), "crawltune").allows(f"http://site.test{path}") == allowed


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([b"User-agent:", b"*", b"\n", b"Disallow:", b"Crawl-delay:", b"%"]) | st.binary()))
def test_no_bytes_forbid_robots_txt_itself_or_raise(parts):
    rules = Robots(robots_text(b"".join(parts)), "crawltune")
    rules.allows("http://site.test/a")
    assert rules.allows("http://site.test/robots.txt")
    assert rules.delay >= 0


@pytest.mark.parametrize(
    ("value", "until"),
    [("3", 13), ("Thu, 01 Jan 1970 00:01:00 GMT", 60), ("9" * 400, 10 + MAX_RETRY_AFTER), ("-1", None), ("", None)],
)
def test_retry_after(value, until):
    assert retry_after(value, now=10) == until
