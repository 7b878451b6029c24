"""The fast parser is held to Beautiful Soup, on pages that both must read alike."""

from dataclasses import replace
from html import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawltune.parse.formats.html import parse_html
from crawltune.parse.formats.soup import parse_with_soup
from tests.conftest import examples

TEXT = st.text("ab é中<&\n\xa0", max_size=6).map(escape)
HREF = st.sampled_from(["/a", "b?x=1&amp;y=2", "", "#top", "http://a.test/é"])


def wrapped(tags, children):
    return st.builds("<{0}>{1}</{0}>".format, st.sampled_from(tags), st.lists(children, max_size=3).map("".join))


INLINE = st.recursive(
    TEXT
    | st.sampled_from(["<br>", "<script>a < b</script>", "<!-- c -->", '<img alt="picture">', "<style>p{}</style>"]),
    lambda children: wrapped(["b", "span", "EM", "code"], children),
    max_leaves=4,
)
LINK = st.builds('<a href="{}">{}</a>'.format, HREF, INLINE) | st.builds('<iframe src="{}">no</iframe>'.format, HREF)
BLOCK = st.recursive(
    INLINE | LINK | wrapped(["p", "h2", "pre"], INLINE | LINK),
    lambda children: (
        wrapped(["div", "section", "blockquote", "ul"], children)
        | children.map("<table><tr><td>{0}</td><td>{0}</td></tr></table>".format)
    ),
    max_leaves=8,
)
HEAD = st.lists(
    st.sampled_from(
        [
            '<base href="/docs/">',
            '<meta name="Robots" content="NOINDEX">',
            '<meta http-equiv="refresh" content="0; url=/next">',
            '<link rel="Canonical" href="/c">',
            '<link rel="alternate" type="application/atom+xml" href="/feed">',
        ]
    ),
    max_size=3,
).map("".join)


def comparable(content):
    return replace(content, links=[(href, anchor.split()) for href, anchor in content.links])


@settings(derandomize=True, deadline=None, database=None, max_examples=examples(300))
@given(TEXT, HEAD, st.lists(BLOCK, max_size=4).map("".join))
@pytest.mark.slow
def test_both_parsers_find_the_same(title, head, body):
    html = f'<html lang="en"><head><title>{title}</title>{head}</head><body>{body}</body></html>'.encode()
    assert comparable(parse_html(html)) == comparable(parse_with_soup(html))
