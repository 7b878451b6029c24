"""Main text, Markdown and structured data of single pages."""

import random

import pytest

from crawltune.model.document import Wanted
from crawltune.parse.extract.main.extraction import main_content, template_lines
from crawltune.parse.extract.main.recurring import key_of, recurring_lines
from tests.parse.reading import response
from tests.prose import prose

STORY = f"<h1>Tides</h1><p>{prose(1)}</p><p>{prose(2)}</p>"
LINES = ["Tides", prose(1), prose(2)]
LINKS = "<ul>" + "".join(f'<li><a href="/{n}">Elsewhere {n}</a></li>' for n in range(12)) + "</ul>"


def read(html, **wanted):
    return main_content(
        response(html.encode(), "text/html; charset=utf-8"), Wanted(url="http://a.test/docs/page", **wanted)
    )


@pytest.mark.parametrize(
    "frame",
    [
        f"<nav>{LINKS}</nav><main>@</main><aside><p>{prose(3)}</p></aside><footer>Since 1999</footer>",
        f'<div id="header">Ours</div><div>@</div><div class="rightSidebar"><p>{prose(3)}</p></div>',
        f"<div>{LINKS}</div><div>@</div><div>Since 1999</div>",
        f"<table><tr><td>{LINKS}</td><td>@</td></tr></table>",
        f'<article>@<div class="related">{LINKS}</div></article><div class="comments"><p>{prose(3, 200)}</p></div>',
        f'<div class="cookie-banner"><p>{prose(3, 300)}</p></div><div class="page has-sidebar">@</div>',
        '<form><div class="ad-free">@<button>Send</button><span class="sr-only">Skip</span></div></form>',
        '<div><div id="content">@</div><div id="right"><h3>Latest</h3><p>New blenders have arrived</p></div></div>',
        "<nav><main>@</main>",
    ],
)
def test_what_surrounds_the_content_is_left_out(frame):
    assert read(frame.replace("@", STORY)).lines == LINES


def test_a_misleading_name_does_not_hide_all_the_text():
    assert prose(1, 400) in read(f'<h1>Tides</h1><div class="rail-left"><div>{prose(1, 400)}</div></div>').lines


def test_a_product_keeps_its_price_and_short_lines():
    description = f"<div><p>{prose(1)}</p><p>{prose(2)}</p></div>"
    lines = read(f"<div>{LINKS}</div><div><h1>Kettle</h1><b>19,90 €</b>{description}<p>In stock</p></div>").lines
    assert lines == ["Kettle", "19,90 €", prose(1), prose(2), "In stock"]


def test_links_are_the_content_of_an_index():
    assert "Elsewhere 7" in read(f"<main><h1>Contents</h1><p>All our pages.</p>{LINKS}</main>").lines


def test_replies_are_the_content_of_a_forum():
    thread = f'<main>{STORY}<div class="comment"><p>{prose(3)}</p></div></main>'
    assert prose(3) not in read(thread).lines
    assert prose(3) in read(f'<body itemtype="https://schema.org/DiscussionForumPosting">{thread}').lines


def test_a_sites_template_goes_but_not_what_products_share():
    def product(n):
        return f"<main><h1>No. {n}</h1><p>In stock</p><p>{prose(n)}</p><p>{prose(99, 15)}</p></main>"

    sample = [template_lines(response(product(n).encode(), "text/html")) for n in range(6)]
    template = frozenset(map(key_of, recurring_lines(sample)))
    assert read(product(7), template=template).lines == ["No. 7", "In stock", prose(7)]
    assert not recurring_lines(sample[:3])


def test_markdown_keeps_the_structure_and_makes_links_absolute():
    html = f"""<base href="/v2/"><nav>{LINKS}</nav><main><h1>Use<a class="headerlink" href="#use">¶</a></h1>
        <p>A built-in <a href="../f" title="f">way</a>
        costs 1.50.</p><ol><li>one<ul><li>two</li></ul></li></ol><pre><span>if</span> a &lt;b:\n\t<b>c</b></pre>
        <table><tr><th>Key</th><th>Use</th></tr>
        <tr><td><code>a|b</code></td><td><img src="x.png" alt="X">y</td></tr></table>"""
    assert read(html, markdown=True).markdown.split("\n\n") == [
        "# Use",
        "A built-in [way](http://a.test/f) costs 1.50.",
        "1. one\n   - two",
        "```\nif a <b:\n\tc\n```",
        "| Key | Use |\n| --- | --- |\n| `a\\|b` | ![X](http://a.test/v2/x.png)y |",
    ]


@pytest.mark.parametrize("frame", ["<table><tr><td>@</table>", f"<table><tr><td>{LINKS}<td>@<tr><td></table>"])
def test_a_table_that_only_places_things_is_no_table_in_markdown(frame):
    assert read(frame.replace("@", STORY), markdown=True).markdown.split("\n\n") == ["# Tides", *LINES[1:]]


def test_text_that_looks_like_markup_stays_text():
    html = '<p>&lt;script&gt;x&lt;/script&gt; [a](javascript:b) <a href="javascript:c()">d</a></p>'
    assert read(html, markdown=True).markdown == "&lt;script>x&lt;/script> [a&#93;(javascript:b) d"


def test_structured_data_is_read_as_sites_write_it():
    blocks = [
        '//<![CDATA[\n{"@type": "A", "n": NaN};\n//]]>',
        "{broken",
        '{"@graph": [{"@type": "B"}, [{"t": "x\ny"}]]}',
    ]
    html = "".join(f'<script type="application/LD+json">{block}</script>' for block in blocks)
    html += '<meta property="og:title" content="T"><meta name="Description" content=" D ">'
    assert read(html, structured=True).structured == {
        "json_ld": [{"@type": "A", "n": None}, {"@type": "B"}, {"t": "x\ny"}],
        "opengraph": {"title": "T"},
        "description": "D",
    }


@pytest.mark.parametrize("seed", range(5))
def test_any_markup_gives_only_words_of_the_page(seed):
    rng = random.Random(seed)
    tags = ["div", "p", "main", "nav", "h1", "table", "tr", "td", "pre", "a href=x", "li", 'div class="ad"', "svg", "b"]
    for _ in range(40):
        words = [f"w{n}x" for n in range(60)]
        html = "".join(f"<{rng.choice(('', '', '/'))}{rng.choice(tags)}> {word} " for word in words)
        content = read(html, markdown=True)
        found = " ".join(content.lines).split()
        assert len(found) == len(set(found) & set(words))
        assert {word for word in words if word in (content.markdown or "")} == set(found)
