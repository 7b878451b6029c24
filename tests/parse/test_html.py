import pytest

from crawltune.parse.formats.blocks import BLOCK_TAGS
from crawltune.parse.formats.html import MAX_TITLE, parse_html

INLINE_TAGS = (
    "a abbr acronym b bdi bdo big cite code data del dfn em font i ins kbd label mark nobr q ruby s samp small span "
    "strike strong sub sup time tt u var"
)
TABLE_TAGS = {"caption", "table", "td", "th", "tr"}


def parse(html):
    return parse_html(html.encode())


@pytest.mark.parametrize("tag", sorted(set(BLOCK_TAGS.split()) - TABLE_TAGS))
def test_blocks_are_kept_apart(tag):
    assert parse(f"one<{tag}>two</{tag}>three<{tag.upper()} id=a>four").text == "one two three four"


@pytest.mark.parametrize("tag", INLINE_TAGS.split())
def test_inline_elements_keep_words_whole(tag):
    assert parse(f"un<{tag}>believ</{tag}>able").text == "unbelievable"


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("", ""),
        ("<table><caption>a</caption><tr><th>b<td>c<tr><td>d</table>e", "a b c d e"),
        ("<p>a<p>b<br/>c", "a b c"),
        (" a \r\n\t b&nbsp;c ", "a b c"),
        ("&lt;p&gt; &amp; &eacute; &#x20ac; 1 < 2", "<p> & é € 1 < 2"),
        ("<title>t</title>a<script>if (a<p) x()</script><style>p {}</style><!-- c --><template>d</template>", "a"),
        ("<iframe>no frames</iframe><noscript>no scripts</noscript>", "no scripts"),
        ("a<wbr>b", "ab"),
        ("cut in a ta<di", "cut in a ta"),
    ],
)
def test_text(html, text):
    assert parse(html).text == text


@pytest.mark.parametrize(
    ("html", "title"),
    [
        ("<title> A\n &amp; B </title><title>second</title>", "A & B"),
        ("<title>The <p> and<div> tags</title>", "The <p> and<div> tags"),
        ("<h1>No title</h1>", ""),
        ("<svg><rect><title>A tooltip</title></rect></svg><title>Late</title>", "Late"),
        pytest.param("<title>" + "a" * 5000, "a" * MAX_TITLE, id="long"),
    ],
)
def test_title(html, title):
    assert parse(html).title == title


@pytest.mark.parametrize(
    ("html", "links"),
    [
        ('<A HREF="a?b=1&amp;c=2">one <b>two</b></A>', [("a?b=1&c=2", "one two")]),
        ('<a name="top">a</a><link href="a.css"><img src="a.png"><!-- <a href="b"> -->', []),
        ('<a href="a"> <img alt="Logo"> </a>', [("a", "Logo")]),
        ('<a href="a"> <img> </a>', [("a", "")]),
        ('<a href="a">b<script>c</script></a>', [("a", "b")]),
        ('<map><area href="a" alt="North"></map><iframe src="b"></iframe>', [("a", "North"), ("b", "")]),
        ('<frameset><frame src="a"></frameset>', [("a", "")]),
    ],
)
def test_links(html, links):
    assert parse(html).links == links


@pytest.mark.parametrize(
    ("value", "hrefs"),
    [("0; url=a", ["a"]), ("1.5,URL = 'a b'", ["a b"]), ("0 a", ["a"]), ("30", []), ("5; ", []), ("0;url=", [])],
)
def test_a_refresh_is_a_link(value, hrefs):
    assert [href for href, _ in parse(f'<meta http-equiv="Refresh" content="{value}">').links] == hrefs


def test_base_language_and_meta():
    content = parse('<html lang=" de "><base target=a><base href="/b/"><base href=c><meta name=Robots content=NONE>')
    assert (content.base, content.language, content.robots) == ("/b/", "de", [("robots", "none")])


@pytest.mark.timeout(10)
@pytest.mark.parametrize("tag", ["<div>", "<ul>", '<section class="a">', "<span><br>", "<table><td>"])
def test_endless_nesting_is_quick_and_loses_nothing(tag):
    content = parse("</div>" * 5000 + f"{tag}word" * 100_000 + '<a href="last"></a>')
    assert content.text.split() == ["word"] * 100_000
    assert content.links == [("last", "")]


@pytest.mark.parametrize("unclosed", ["<div>", "<font size=2>", "<b>", "<table><tr><td>", "<ul><li>", "<x-card>"])
@pytest.mark.parametrize("times", [100, 600])
def test_a_page_below_many_unclosed_tags_reads_as_without_them(unclosed, times):
    page = "<p>one<script>hidden()</script></p><p>t<b>w</b>o <a href='/x'><i>An</i> anchor</a></p><style>p{}</style>end"
    deep, flat = parse(unclosed * times + page), parse(page)
    assert (deep.text, deep.links) == (flat.text, flat.links) == ("one two An anchor end", [("/x", "An anchor")])
