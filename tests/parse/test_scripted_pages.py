import random

import pytest

from crawltune.parse.extract import assets
from crawltune.parse.extract.forms import forms_in
from crawltune.parse.extract.routes import route_links
from crawltune.parse.extract.shells import looks_empty
from crawltune.urls.routes import route_of

SCRIPT = "<script src=a.js></script>"
WORDS = "<p>" + "Words that the server has sent. " * 20 + "</p>"


@pytest.mark.parametrize(
    ("html", "is_empty"),
    [
        (f"<div id=app>Loading...</div>{SCRIPT}", True),
        (f'<noscript>You need JavaScript.</noscript><div class="x" id="root"></div>{SCRIPT}', True),
        (f"<app-root></app-root>{SCRIPT}", True),
        (f"{WORDS}<main><div class=spinner></div></main>{SCRIPT}", True),
        (f"<h1>Shop</h1><ul id=items></ul>{SCRIPT}", True),
        (f"<body>{SCRIPT}", True),
        (f"{WORDS}<div id=root><noscript>Enable <b>it</b>.</noscript></div>{SCRIPT}", True),
        (f"{WORDS}<div id=app><img src=spinner.gif>Wird geladen…</div>{SCRIPT}", True),
        (f"{WORDS}<main><h1>Shop</h1><div class=grid></div></main>{SCRIPT}", True),
        (f"{WORDS}<app-root ng-version=19></app-root>{SCRIPT}", True),
        (f"{WORDS}<DIV ID='React-Root'></DIV>{SCRIPT}", True),
        (f'{WORDS}<section class="{"x" * 191}" id="__next"></section>{SCRIPT}', True),
        (f"{WORDS}<div id=content>Text</div><div id=app></div>{SCRIPT}", True),
        ("<div id=app></div>", False),
        ('<div id=app></div><script type="application/ld+json">{}</script>', False),
        (f"<div id=root>{WORDS}</div>{SCRIPT}", False),
        (f"{WORDS}<div id=modal-root></div><div data-id=app></div>{SCRIPT}", False),
        (f"<h1>A short page</h1>{SCRIPT}", False),
    ],
)
def test_which_pages_look_empty(html, is_empty):
    assert looks_empty(html.encode()) == is_empty


@pytest.mark.parametrize(
    ("url", "route"),
    [("/#/a b", "#/a%20b"), ("/#!/a?x=1#top", "#!/a?x=1"), ("/#/", ""), ("/#/?", ""), ("/#top", ""), ("/", "")],
)
def test_routes(url, route):
    assert route_of(url) == route


def test_an_id_is_dropped_from_routes_only_where_it_names_headings():
    links = '<a href="#/item?id=5">Item</a><a href="#/?id=use">Use</a><a href=#top>Top</a>'
    assert [href for href, _ in route_links(links.encode())] == ["#/item?id=5", "#/?id=use"]
    assert [route_of(href) for href, _ in route_links(f"<h2 id=use></h2>{links}".encode())] == ["#/item", ""]


def test_assets_of_pages_and_styles():
    html = """<img src=a srcset="b,1.png 1x,c 2x, d"><link rel="Shortcut Icon" href=e><link rel=next href=no>
    <p style="background: URL( 'f' )"><style>@import "g"; /* url(no) */ @namespace url(no);
    @media print { p { content: "url(no)"; fill: url(#no); background: image-set("h" 1x, url(i\\)j) 2x) } }</style>"""
    assert assets.in_page(html.encode()) == ["a", "b,1.png", "c", "d", "e", "f", "g", "h", "i)j"]


def test_any_markup_is_read_without_an_error():
    pieces = [
        *("<form>", "<input name=a>", "<select name>", "<option>", "<textarea name=b>", "<base href>", "<a href='#/"),
        *(
            "<style>",
            "url(",
            "@import",
            "{",
            "(",
            '"',
            "'",
            ">",
            "<img srcset=,",
            "<script>",
            "<div id=app>",
            "\0",
            " ",
        ),
    ]
    chance = random.Random(1)
    for _ in range(300):
        html = "".join(chance.choices(pieces, k=25)).encode()
        assert all(href.strip() for href in assets.in_page(html))
        assert all(route_of(href) for href, _ in route_links(html))
        assert all({name for name, _ in form.values} <= set(form.names) for form in forms_in(html))
        assert not looks_empty(html.replace(b"<script>", b""))
