"""The model that chooses a page's main content, and what stays whatever it says."""

import random

import numpy as np
import pytest

from crawltune.parse.extract.main.choice import choose, main_lines
from crawltune.parse.extract.main.layout import Layout
from crawltune.parse.extract.main.model import UNIT, Forest, load
from crawltune.parse.extract.main.outline import outline_of
from crawltune.parse.extract.tree import plain_tree
from dev.extraction.examples import shares_in_label
from tests.prose import prose

FIRST, SECOND, THIRD = (prose(n, 120) for n in range(3))
# Enough named boxes for the model to be asked.
ABOVE = "".join(f'<div class="top{letter}"><a href="/{letter}">Section {letter}</a></div>' for letter in "ABCDEFGHIJ")
BELOW = '<div class="legal">© 2024 Harbour Press. All rights reserved.</div>'


def outline(html):
    return outline_of(plain_tree(html.encode()), html.encode())


def texts(html):
    return [line.text for line in outline(html).lines]


def chosen(html, liked=None):
    """With `liked`, by a model that wants those lines and no others."""
    lines = (found := outline(html)).lines
    if liked is None:
        return [lines[number].text for number in main_lines(found, is_forum=False)]
    chances = np.array([0.99 if line.text in liked else 0.001 for line in lines])
    return [lines[number].text for number in choose(Layout(found), lambda: chances, is_forum=False)]


def story(middle="", end=""):
    return f'{ABOVE}<h1>Tides</h1><div class="text"><p>{FIRST}</p>{middle}<p>{SECOND}</p>{end}</div>{BELOW}'


def test_the_model_tells_a_story_from_what_surrounds_it():
    paragraphs = [
        "The harbour was closed on Tuesday, after the highest tide in forty years had flooded the quay and two sheds.",
        "Nobody was hurt, the council said, but the ferry will not sail until divers have looked at the landing stage.",
        "Fishermen had moved their boats up the river the night before, when the weather service gave its warning.",
        "The repairs are expected to take three weeks, and the town has asked the county to bear a part of their cost.",
    ]
    teasers = "".join(f'<div class="item"><a href="/{n}">Ten things to do in week {n}</a></div>' for n in range(5))
    body = "".join(f"<p>{text}</p>" for text in paragraphs)
    html = f'{ABOVE}<div><h1>Flood</h1><div class="copy">{body}</div></div><div>{teasers}</div>{BELOW}'
    assert chosen(html) == ["Flood", *paragraphs]


@pytest.mark.parametrize(
    "middle",
    [
        "<p>Short.</p>",
        '<div class="highlight"><pre>x = 1</pre></div>',
        '<div class="scroll"><table><tr><th>Key<th>Use<tr><td>a<td><a href="/b">b</a></table></div>',
        '<ul><li><a href="/one">One</a><li><a href="/two">Two</a></ul>',
        '<div class="title"><h2>Neap</h2></div>',
        '<div class="terms"><dl><dt>Ebb<dd>Falling water</dl></div>',
        '<div class="admonition"><p>Note</p><p>Mind the mud.</p></div>',
        '<div role="tabpanel" style="display:none"><p>On Windows</p></div>',
        '<div class="footnotes"><ol><li>Ibid.</ol></div>',
    ],
)
def test_what_lies_amid_the_content_stays(middle):
    assert chosen(story(middle), {FIRST, SECOND}) == ["Tides", FIRST, *texts(middle), SECOND] != chosen(story())


def test_a_teaser_amid_the_content_may_go_but_not_in_a_manual():
    teaser = '<div class="more"><p>See the moon.</p></div>'
    assert "See the moon." not in chosen(story(teaser), {FIRST, SECOND})
    assert "See the moon." in chosen(story(teaser + "<pre>moon()</pre>"), {FIRST, SECOND})


def test_a_manual_keeps_all_that_its_author_wrote():
    end = '<aside class="sidebar"><p>Related work</p></aside><h2>See also</h2><p><a href="/moon">The moon</a></p>'
    html = story(end=end).replace('"text"', '"mw-parser-output"')
    assert chosen(html, {FIRST}) == ["Tides", FIRST, SECOND, "Related work", "See also", "The moon"]


def test_a_long_text_keeps_its_end():
    assert THIRD in chosen(story(end=f"<p>{THIRD}</p>"), {FIRST, SECOND})


def test_a_product_keeps_its_name_and_price():
    html = f'{ABOVE}<div class="buy"><h1>Kettle</h1><div class="now">19,90 €</div></div><p>{FIRST}</p>{BELOW}'
    assert chosen(html, {FIRST}) == ["Kettle", "19,90 €", FIRST]


def test_a_text_for_another_screen_comes_once():
    assert chosen(story(end=f'<div class="narrow"><p>{FIRST}</p></div>'), {FIRST, SECOND}) == ["Tides", FIRST, SECOND]


@pytest.mark.parametrize("seed", range(20))
def test_a_table_of_data_is_kept_or_dropped_whole(seed):
    rng = random.Random(seed)
    cells = [f"cell {n}" for n in range(12)]
    rows = "".join("<tr>" + "".join(f'<td><a href="/">{cell}</a>' for cell in cells[n::4]) for n in range(4))
    html = story().replace(rng.choice(("<h1>", "<p>", '<div class="legal">')), f"<table>{rows}</table><p>", 1)
    liked = set(rng.sample(cells, rng.randint(0, 3)))
    kept = set(chosen(html, {FIRST, SECOND, *liked})) & set(cells)
    assert kept == set(cells) or not (kept or liked)


@pytest.mark.parametrize("frame", ["@", "<main>@</main>", "<article>@</article>", f"{ABOVE}<main>@</main>{BELOW}"])
@pytest.mark.parametrize(
    "own",
    [
        "<h1>Hours</h1><p>We are open.</p><p>Call us.</p><div>Thanks</div>",
        f'<h1>Forms</h1><p>{FIRST}</p><ul><li><a href="/a">Claim</a><li><a href="/b">Appeal</a></ul>',
        "<h1>Index</h1>" + "".join(f'<p><a href="/{n}">Page {n}</a>' for n in range(30)),
        "<ul>" + "".join(f"<li>Entry {n} is in force." for n in range(3000)) + "</ul>",
    ],
    ids=["short", "links below prose", "index", "register"],
)
def test_a_plain_page_keeps_all_its_own_text(frame, own):
    assert chosen(frame.replace("@", own)) == texts(own)


@pytest.mark.parametrize(
    ("markup", "is_read"),
    [
        ("<div hidden>@</div>", False),
        ('<div style="color: red; DISPLAY : none"><h1>@</h1></div>', False),
        ('<p><span style="display:none">@</span></p>', False),
        ('<div class="table" hidden>@</div>', False),
        ('<a class="skip-link" href="#top">@</a>', False),
        ('<div role="tabpanel" style="display:none">@</div>', True),
        ('<div class="accordion-body" hidden>@</div>', True),
        ('<button aria-controls="a1">Why?</button><div id="a1" hidden>@</div>', True),
        ('<div hidden="until-found">@</div>', True),
    ],
)
def test_what_is_hidden_is_read_only_if_a_reader_can_open_it(markup, is_read):
    assert texts(f"<p>Shown</p>{markup.replace('@', 'Secret')}") == ["Shown", "Secret"][: 1 + is_read]


def test_links_that_skip_the_menu_go():
    html = '<a href="#a">Jump to navigation</a><a href="#b">Skip to main content</a><a href="#c">Jump to recipe</a>'
    assert texts(html) == ["Jump to recipe"]


def test_a_page_that_a_script_reveals_is_read():
    assert texts(f'<div style="display:none"><p>{FIRST}<p>{SECOND}<p>{THIRD}</div>') == [FIRST, SECOND, THIRD]


@pytest.mark.parametrize("seed", range(5))
def test_the_model_takes_any_markup(seed):
    rng = random.Random(seed)
    tags = ["div", "p", "main", "h1", "h2", "table", "tr", "td", "pre", "a href=x", "li", "div class=ad", "em", "dl"]
    for _ in range(20):
        words = rng.choices(["$5", "¶", "語", "\U0001f30a", prose(seed, 30), ""], k=rng.randint(0, 80))
        found = outline(ABOVE + "".join(f"<{rng.choice(('', '', '/'))}{rng.choice(tags)}>{word}" for word in words))
        with np.errstate(all="raise"):
            chances = load().chances(Layout(found), is_forum=False)
        assert ((chances > 0) & (chances < 1)).all()
        assert (numbers := main_lines(found, is_forum=False)) == sorted(set(numbers)) != []


def test_a_forest_gives_what_walking_its_trees_gives():
    rng = np.random.default_rng(1)
    forest = Forest(rng.integers(5, size=(7, 8)), rng.random((7, 8)), rng.integers(-200, 200, (7, 8)))
    rows = rng.random((5, 300))

    def leaf(tree, values, node=1):
        while node < 8:
            node = 2 * node + (values[forest.features[tree, node]] > forest.limits[tree, node])
        return forest.leaves[tree, node - 8]

    odds = np.array([sum(leaf(tree, values) for tree in range(7)) for values in rows.T]) / UNIT
    assert forest.chances(rows) == pytest.approx(1 / (1 + np.exp(-odds)), abs=0.002)


def test_a_line_is_labelled_where_its_neighbours_fit():
    lines = [text.split() for text in ("tides", "home shop help", "tides", "the sea rises twice a day", "share this")]
    assert shares_in_label(lines, "Tides\nThe sea rises twice a day.").tolist() == [0, 0, 1, 1, 0]


@pytest.mark.parametrize(("declared", "kept"), [("", []), ("OutOfStock", ["Sold out"]), ("InStock", ["In stock (3)"])])
def test_a_products_stock_stays_unless_its_structured_data_denies_it(declared, kept):
    html = f'{ABOVE}<link href="https://schema.org/{declared}"><h1>Mug</h1><p>{FIRST}<p>Sold out<p>In stock (3)'
    assert chosen(html, [FIRST]) == ["Mug", FIRST, *kept]


def test_a_variants_badge_is_not_the_products_stock():
    html = f'{ABOVE}<h1>Mug</h1><p>{FIRST}<div class="swatch"><p>Small<p>Sold out</div><p>In stock'
    assert chosen(html, [FIRST]) == ["Mug", FIRST, "In stock"]


def test_a_products_only_price_stays_in_a_box_with_a_misleading_name():
    head = '<meta property="og:type" content="product">'
    boxes = '<div class="related"><p>$5.00</div><div class="product-subscription"><p>$37.99</div>'
    assert chosen(f"{head}{ABOVE}<h1>Berries</h1><p>{FIRST}</p>{boxes}", [FIRST]) == ["Berries", FIRST, "$37.99"]


def test_of_two_main_headings_the_one_in_the_pages_title_counts():
    html = f"<title>Blue jacket | Shop</title><h1>Menu</h1>{ABOVE}<h1>Blue jacket</h1><p>{FIRST}"
    assert chosen(html, [FIRST]) == ["Blue jacket", FIRST]
