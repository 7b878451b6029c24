from contextlib import suppress
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawltune.urls import outlinks
from crawltune.urls.outlinks import LinkResolver
from crawltune.urls.rules import UrlRules
from tests.conftest import examples

PAGE = "http://a.test/dir/page?q=1"
BASES = [
    PAGE,
    "http://a.test/",
    "http://a.test/dir/",
    "http://a.test/dir/b?x=/y/",
    "https://a.test/dir/",
    "http://b:8/",
]
PIECES = [*"/\\?#.: \t\n\0a", "..", "//", "b:8", "a.test", "http:", "https:", "http://", "HTTP://", "%2e", ".png"]


def targets(*hrefs, scope=None, limit=-1):
    return list(LinkResolver(UrlRules(), scope).outlinks(PAGE, PAGE, [(href, "") for href in hrefs], limit))


@pytest.mark.parametrize(
    ("href", "expected"),
    [
        ("next", "http://a.test/dir/next"),
        ("../../up#part", "http://a.test/up"),
        (" /root\n", "http://a.test/root"),
        ("?q=2", "http://a.test/dir/page?q=2"),
        ("//b.test", "http://b.test/"),
        ("http:next", "http://a.test/dir/next"),
        ("a #part", "http://a.test/dir/a%20"),
        ("next?PHPSESSID=1", "http://a.test/dir/next"),
    ],
)
def test_link_forms(href, expected):
    assert targets(href) == [expected]


def test_the_page_itself_and_unusable_links_are_left_out():
    assert targets("", "#top", "page?q=1", "mailto:a@a.test", "javascript:go()", "http://[", "a.png", "a" * 5000) == []


def test_scope_goes_by_host_name():
    assert targets("//b.test/", "//shop.a.test/", "https://a.test:8/", scope={"a.test"}) == ["https://a.test:8/"]


@pytest.mark.parametrize(("linked", "known"), [("www.a.test", "a.test"), ("a.test", "www.a.test")])
def test_a_link_to_a_twin_gets_the_name_that_is_in_scope(linked, known):
    assert targets(f"//{linked}/x", scope={known}) == [f"http://{known}/x"]
    assert targets(f"//{linked}/x", scope={known, linked}) == [f"http://{linked}/x"]


def test_resolve_can_leave_the_scope():
    resolver = LinkResolver(UrlRules(), {"a.test"})
    assert resolver.resolve(PAGE, "//b.test", anywhere=True) == "http://b.test/"
    with pytest.raises(ValueError, match=r"db\.ignore\.external\.links"):
        resolver.resolve(PAGE, "//b.test")


@pytest.mark.parametrize(("limit", "count"), [(0, 0), (2, 2), (3, 3), (-1, 3)])
def test_the_limit_counts_distinct_accepted_links(limit, count):
    assert targets("/1", "x.png", "/1#b", "/2", "/3", limit=limit) == [f"http://a.test/{n + 1}" for n in range(count)]


def test_the_first_anchor_with_text_is_kept():
    links = [("/a", ""), ("/a#x", "first"), ("../a", "second")]
    assert LinkResolver(UrlRules(), None).outlinks(PAGE, PAGE, links, -1) == {"http://a.test/a": "first"}


def test_links_are_relative_to_the_base_not_the_page():
    found = LinkResolver(UrlRules(), None).outlinks(PAGE, "http://a.test/other/", [("a", ""), ("", "")], -1)
    assert list(found) == ["http://a.test/other/a", "http://a.test/other/"]


@pytest.mark.parametrize("base", [*BASES, "http://a.test//a%2Fb/%C3%A9/c", "http://[::1]:8/a/"])
def test_plain_paths_give_what_the_url_parser_gives(base):
    starts = ["", "/", "//", "../", "../../../", "//a.test/", "//a.test", "http://a.test/", "http://b:8/", "//[::1]:8/"]
    for start, path in product(starts, ["", "a", "a/b.c", "a/", "a//b", "/a", "../a", "a/../b", "a./..b", ":80/a"]):
        resolver, expected = LinkResolver(UrlRules(), None), set()
        with suppress(ValueError):
            expected = {resolver.resolve(base, start + path)} - {base}
        assert set(resolver.outlinks(base, base, [(start + path, "")], -1)) == expected


@pytest.mark.parametrize("cache_entries", [5, 1000])
@settings(derandomize=True, deadline=None, database=None, max_examples=examples(200))
@given(
    st.permutations(BASES),
    st.lists(st.lists(st.sampled_from(PIECES), max_size=5).map("".join), max_size=10),
    st.sampled_from([None, {"a.test"}]),
)
def test_caches_give_what_uncached_resolving_gives(cache_entries, bases, hrefs, scope):
    resolver = LinkResolver(UrlRules(), scope)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(outlinks, "CACHE_ENTRIES", cache_entries)
        for base in bases:
            expected = {}
            for href in hrefs:
                with suppress(ValueError):
                    expected.setdefault(resolver.resolve(base, href), f"to {href}")
            expected.pop(base, None)
            assert resolver.outlinks(base, base, [(href, f"to {href}") for href in hrefs], -1) == expected
