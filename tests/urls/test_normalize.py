import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawltune.urls.normalize import RejectedError, host_of, normalize, origin_of
from crawltune.urls.queries import without_session_ids, without_visitor_ids
from crawltune.urls.rules import UrlRules
from tests.conftest import examples

PIECES = [
    *"/\\?#&=;%.:@ \t\n\0'\"<|^[]~aZ2eé€",
    "..",
    "%2e",
    "%2F",
    "%25",
    "%32",
    "%7e",
    ";jsessionid=1",
    "phpsessid=1",
    "utm_id=1",
]
STARTS = ["http://a.test/", "HTTPS://A.test:443/", "http://u:p@bücher.test:81/", "http://[::1]/", "http:0x7f.1/"]


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ("HTTP://Example.TEST", "http://example.test/"),
        ("http://a.test:80/", "http://a.test/"),
        ("https://a.test:443/", "https://a.test/"),
        ("https://a.test:80/", "https://a.test:80/"),
        ("http://a.test/a/./b/../C", "http://a.test/a/C"),
        ("http://a.test/a/%2e%2E/b", "http://a.test/b"),
        ("http://a.test/a//b", "http://a.test/a//b"),
        ("http://a.test\\a\\b", "http://a.test/a/b"),
        ("  http://a.test/a\n/b\t ", "http://a.test/a/b"),
        ("http://a.test/a#b?c", "http://a.test/a"),
        ("http://a.test/a?", "http://a.test/a"),
        ("http://a.test/?b=1&a=2", "http://a.test/?b=1&a=2"),
        ("http://a.test/%7e%41%2f?%3d%62", "http://a.test/~A%2F?%3Db"),
        ("http://a.test/100%", "http://a.test/100%25"),
        ("http://a.test/%%32e", "http://a.test/%252e"),
        ("http://a.test/é x?é", "http://a.test/%C3%A9%20x?%C3%A9"),
        ("http://bücher.test/", "http://xn--bcher-kva.test/"),
        ("http://user:secret@a.test/@b", "http://a.test/@b"),
        ("http://0x7f.1/", "http://127.0.0.1/"),
        ("http://[0:0::1]:80", "http://[::1]/"),
    ],
)
def test_spelling(raw, expected):
    assert normalize(raw) == expected


@pytest.mark.parametrize("raw", ["", "/a", "a.test", "http://", "http://a b/", "http://a:99999/", "http://a/\ud800"])
def test_what_is_no_url_is_rejected(raw):
    with pytest.raises(RejectedError, match="not a valid URL"):
        normalize(raw)


@pytest.mark.parametrize("raw", ["ftp://a.test/", "mailto:a@a.test", "javascript:go()", "file:///a", "data:,a"])
def test_other_schemes_are_rejected(raw):
    with pytest.raises(RejectedError, match="not an http or https URL"):
        normalize(raw)


@settings(derandomize=True, deadline=None, database=None, max_examples=examples(500))
@given(st.sampled_from(STARTS), st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_normalising_is_idempotent(start, rest):
    for step in (normalize, UrlRules(max_repeats=0).admit):
        once = step(start + rest)
        assert step(once) == once


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("/a?PHPSESSID=1f", "/a"),
        ("/a?x=1&cfid=1f&y=2", "/a?x=1&y=2"),
        ("/a;jsessionid=1F/b?x=1", "/a/b?x=1"),
        ("/a?sid=" + "0f" * 16,) * 2,
        *((f"/a?session_id={talk}",) * 2 for talk in ("12", "B12", "keynote", "day-2-opening")),
        ("/a?sid=42", "/a?sid=42"),
        ("/a?mysessionid=1", "/a?mysessionid=1"),
    ],
)
def test_session_ids(url, expected):
    assert without_session_ids("http://a.test" + url) == "http://a.test" + expected


@pytest.mark.parametrize(
    ("url", "origin", "host"),
    [
        ("http://a/", "http://a", "a"),
        ("https://a.test:8/b:c/", "https://a.test:8", "a.test"),
        ("http://[::1]/", "http://[::1]", "[::1]"),
        ("http://[::1]:8/", "http://[::1]:8", "[::1]"),
    ],
)
def test_parts(url, origin, host):
    assert (origin_of(url), host_of(url)) == (origin, host)


A, B, C = (letter * 32 for letter in "abc")


@pytest.mark.parametrize(
    ("page", "links", "are_a_visitors"),
    [
        ("/", [(f"/topic?t=1&sid={A}", "One"), (f"/faq?sid={A}", "FAQ")], True),
        (f"/?sid={A}", [(f"/topic?t=1&sid={B}", "One"), (f"/topic?t=2&sid={C}", "Two")], True),
        ("/", [(f"/cart?session_id={A}", "Cart"), (f"/cart?session_id={B}", "Cart")], True),
        ("/", [(f"/story?sid={A}", "More"), (f"/story?sid={B}", "More")], False),
        ("/", [(f"/talk?session_id={A}", "Tides"), (f"/talk?session_id={B}", "Ferries")], False),
        ("/", [(f"/talk?sessionId={each}", "More") for each in (A, B, C)], False),
        (f"/story?sid={A}", [(f"/story?sid={B}", "Next")], False),
        (f"/story?sid={A}", [(f"/print?sid={A}", "Print"), (f"/comments?sid={A}", "Comments")], False),
        ("/", [(f"/story?sid={A}", "Tides"), (f"/comments?sid={A}", "2"), *((f"/{n}", "Menu") for n in "abc")], False),
        ("/", [(f"/story?sid={A}", "Tides"), (f"/comments?sid={A}", "2"), ("/", "Home")], False),
        ("/", [(f"/story?sid={A}&page={n}", "Tides") for n in range(6)] + [(f"/{n}", "") for n in range(8)], False),
        ("/", [(f"/topic?t={n}&sid={A}", "Topic") for n in range(6)] + [(f"/{n}", "") for n in range(8)], True),
        ("/", [(f"/{name}?sid={A}", "Menu") for name in "abcde"], True),
    ],
)
def test_the_page_shows_whether_an_id_is_a_visitors(page, links, are_a_visitors):
    kept = [href for href, _ in without_visitor_ids("http://a.test" + page, links) if "id=" in href.lower()]
    assert kept == ([] if are_a_visitors else [href for href, _ in links if "id=" in href.lower()])
