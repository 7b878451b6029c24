"""Main text and Markdown say what the page says."""

import html
import random
import re

import pytest

from crawltune.parse.extract.main.markdown import markdown_of
from crawltune.parse.extract.main.markup.restate import restate
from crawltune.parse.extract.main.outline import outline_of
from crawltune.parse.extract.main.texts import texts_of
from crawltune.parse.extract.tree import plain_tree
from crawltune.parse.formats.plain import plain_markdown
from tests.parse.read_back import read_back, words


def outline(source):
    tree = plain_tree(utf8 := source.encode())
    restate(tree, utf8)
    return outline_of(tree, utf8)


def both(source, without=()):
    """Of all lines but the named ones, so that the choice of lines plays no part."""
    whole = outline(source)
    numbers = [number for number, line in enumerate(whole.lines) if line.text not in without]
    text, markdown = "\n".join(texts_of(whole, numbers)), markdown_of(whole, numbers, "http://a.test/")
    assert words(read_back(markdown)) == words(text)
    return text, markdown


@pytest.mark.parametrize(
    ("source", "text"),
    [
        (
            "2<sup>64</sup>, 10<sup>-3</sup>, x<sup>n+1</sup>, 2<sup>2<sup>n</sup></sup>",
            "2^64, 10^-3, x^(n+1), 2^(2^n)",
        ),
        ("H<sub>2</sub>O, x<sub>i</sub>, 5 m<sup>2</sup>, a<sup>2</sup>b", "H₂O, x_i, 5 m^2, a^(2)b"),
        ("the 4<sup>th</sup> Acme<sup>®</sup>, 2<sup>e</sup>", "the 4th Acme®, 2^e"),
        ('<html lang="fr">le 2<sup>e</sup>', "le 2e"),
        ('in 1890<sup><a href="#n">2</a></sup> or 10<a href="#n"><sup>3</sup></a>', "in 1890[2] or 10[3]"),
        ("so.<sup>1</sup> A claim<sup>2</sup>", "so.[1] A claim[2]"),
        ("weight/height<sup>2</sup> of <sup>14</sup>C", "weight/height² of ¹⁴C"),
        ("$19<sup>99</sup> or <sup>$</sup>20<sup>50</sup>", "$19.99 or $20.50"),
        ("<ruby>図<rp>(</rp><rt>と</rt><rp>)</rp>書<rt>しょ</ruby>", "図書"),
        ("<del> <span>$</span>14 </del><ins>$11</ins>", "~~$14~~ $11"),
        ("<s>1</s>2, <strike><del>3</del></strike>.", "~~1~~ 2, ~~3~~."),
        ('<b class="line-through">4</b> <b class="hover:line-through">5</b>', "~~4~~ 5"),
        ('<i class="old-price">6</i> <i class="gold-price">7</i> <s style="text-decoration:none">8</s>', "~~6~~ 7 8"),
        ('<div style="TEXT-DECORATION: red line-through"><p>a</p>b</div>', "~~a~~\n~~b~~"),
        (
            "<style>@media print{.n{text-decoration:line-through}}.w,.z:hover{text-decoration:line-through}"
            '.new .w{text-decoration:none}</style><u class="w">1</u> <u class="n z">2</u><p class="new"><u class="w">3',
            "~~1~~ 2\n3",
        ),
        (
            '<body><!--$?--><template id="B:1"></template>Wait<!--/$--><p>end</p><div hidden id="S:1"><p>one</p>'
            '<template id="P:2"></template></div><div hidden id="S:2"><p>two</p></div>',
            "one\ntwo\nend",
        ),
        (
            '<h2><button data-bs-toggle="collapse" data-bs-target="#a">Returns</button></h2>'
            '<div id="a" style="display:none">Free</div><button>Print</button>'
            '<button aria-expanded="false" aria-haspopup="true">Pick a size</button><p>end',
            "Returns\nFree\nend",
        ),
        ('<button class="accordion">Why?</button><div style="display:none">So</div>', "Why?\nSo"),
    ],
)
def test_main_text_keeps_the_meaning(source, text):
    assert both(source)[0] == text


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("<span class=brand>La Sportiva</span><span class=name>Aragon</span>", "La Sportiva Aragon"),
        ("<time>Mar 7</time><span>25</span>", "Mar 7 25"),
        ("<span class=stars>4</span><span class=count>128 reviews</span>", "4 128 reviews"),
        ("<span>ann</span><span>84</span><span>@a.test</span>", "ann84@a.test"),
        ("<span>Now</span><span>€89</span><span>€98</span>", "Now €89 €98"),
        ("<a href=/z>Gen Z</a><a href=/a>agents</a><a href=/1>1</a><a href=/2>2</a>", "Gen Z agents 1 2"),
        ('<span>$</span><span>19</span><span style="vertical-align:1ex">99</span>', "$19.99"),
        ("<span>$19</span><span class=priceCents>99</span>", "$19.99"),
        ("<span>$19</span><span class=percent>20</span>", "$19 20"),
        ("<span>$19</span><small>99</small>", "$19.99"),
        ("<a href=/p>P</a><a href=/q>acking</a> <span>child</span><span>ren</span>", "Packing children"),
        ("<span>$</span><span>30</span><span>.00</span> <span>30</span><span>€</span>", "$30.00 30€"),
        ("<span>R</span><span class=a>$19,90</span> <span>19</span><span class=a>€99</span>", "R$19,90 19€99"),
        ("<span>H</span><span>I</span> <span>2</span><span>nd</span> <b>You</b><span>Tube</span>", "HI 2nd YouTube"),
        ("<span>in 20</span><span>24</span> <span>0x</span><span class=a>FF</span>", "in 2024 0xFF"),
        ("<span lang=en>with sha</span><span lang=en>256</span>", "with sha256"),
        ("<span class=c1>The total is 12</span><span class=c4>50 euros</span>", "The total is 1250 euros"),
        ("<span>3万</span><span class=a>5000</span><a href=/a>国立</a><a href=/b>博物館</a>", "3万5000国立博物館"),
        ("<a href=/a>Na</a><a href=/b>Cl</a>", "NaCl"),
        ("One <a href=/a>kilo</a><a href=/b>metre</a>", "One kilometre"),
        ("<code>" + "<span>" * 9 + "get</span><span>Name", "getName"),
    ],
)
def test_labels_that_touch_are_set_apart_and_a_word_in_pieces_is_not(source, text):
    assert both(source)[0] == text


MATHML = "<math><mfrac><msup><mi>v</mi><mn>2</mn></msup><mn>9</mn></mfrac></math>"
TEX = r"\frac{v^{2}}{9}"


@pytest.mark.parametrize(
    "formula",
    [
        MATHML,
        f'<mjx-container><mjx-math aria-hidden="true">v29</mjx-math><mjx-assistive-mml>{MATHML}</mjx-container>',
        "<mjx-container><mjx-mfrac><mjx-frac><mjx-num><mjx-msup><mjx-mi><mjx-c class='mjx-c1D463'></mjx-mi><mjx-script>"
        "<mjx-mn><mjx-c class='mjx-c32'></mjx-num><mjx-den><mjx-mn><mjx-c class='mjx-c39'></mjx-container>",
        f'<span class="MathJax_Preview">v</span><span class="MathJax">v29{MATHML}</span>'
        f'<script type="math/tex">{TEX}</script>',
        f'<span class="katex"><span><math><semantics><mi>v</mi><annotation encoding="application/x-tex">{TEX}'
        '</annotation></semantics></math></span><span class="katex-html">9v2</span></span>',
        f'<span class="mwe-math-element"><span style="display:none"><math alttext="{{\\displaystyle {TEX}}}">'
        '</math></span><img src="f.svg" alt="v"></span>',
        f'<span class="math notranslate">\\({TEX}\\)</span>',
        f'<span class="arithmatex">${TEX}$</span>',
        f'<img class="math" src="f.png" alt="{TEX}">',
        f'${TEX}$<script src="/mathjax/tex.js"></script>',
    ],
)
def test_a_formula_is_its_tex_once(formula):
    assert both(f"<p>For $5 or $6: {formula} m") == (f"For $5 or $6: ${TEX}$ m",) * 2


CODE = ["if a:", "    b(1)", "", "2"]


def each_line(form, between=""):
    return between.join(form.format(n=number, line=line) for number, line in enumerate(CODE, 8))


NUMBERS, PLAIN = each_line("{n}", "\n"), "\n".join(CODE)


@pytest.mark.parametrize(
    "block",
    [
        '<div class="highlight-py"><div><pre>' + each_line('<span class="linenos">{n} </span>{line}\n'),
        f'<div class="language-py"><table><tr><td class="linenos"><pre>{NUMBERS}</pre><td class="code"><pre>{PLAIN}',
        f'<code data-lang="py"><table><tr><td class="gutter gl"><pre>{NUMBERS}</pre><td><pre>{PLAIN}',
        f'<table><tr><td><pre>{NUMBERS}</pre><td><pre><code class="language-py">{PLAIN}',
        '<pre class="lang-py">'
        + each_line('<span class="line"><span class="ln">{n}</span><span>{line}\n</span></span>'),
        '<pre class="language-py">' + each_line('<div class="token-line">{line}<br></div>'),
        '<pre data-language="py">' + each_line('<span class="line">{line}</span>'),
        '<pre class="lang-py">'
        + "".join(f"<div><div>{n}</div><div>{line}</div></div>" for n, line in enumerate(CODE, 1)),
        '<pre class="brush: py"><ol>' + each_line("<li>{line}</li>", "\n"),
        '<pre><code class="hljs py"><table>' + each_line('<tr><td data-line-number="{n}"><td>{line}'),
        '<table data-tagsearch-lang="py">' + each_line('<tr><td class="blob-num">{n}<td class="blob-code">{line}'),
    ],
)
def test_code_has_its_language_and_no_line_numbers(block):
    assert both(block) == (PLAIN, f"```py\n{PLAIN}\n```")


@pytest.mark.parametrize(
    "tabs",
    [
        '<div class="tabbed-set"><input type=radio><input type=radio><div><label>Linux</label><label>Mac</label></div>'
        "<div><div>apt</div><div>brew</div></div></div>",
        '<div class="sd-tab-set"><input type=radio><label>Linux</label><div>apt</div>'
        "<input type=radio><label>Mac</label><div>brew</div></div>",
        "<div role=tablist><button role=tab aria-controls=a>Linux</button><button role=tab id=m>Mac</button></div>"
        '<div id=a>apt</div><div role=tabpanel aria-labelledby=m style="display:none">brew</div>',
        "<div><ul role=tablist><li role=tab>Linux<li role=tab>Mac</ul>"
        "<div><div role=tabpanel>apt</div><div role=tabpanel hidden>brew</div></div></div>",
    ],
)
def test_each_tab_follows_its_label(tabs):
    assert both(tabs)[1] == "**Linux**\n\napt\n\n**Mac**\n\nbrew"


@pytest.mark.parametrize(
    ("source", "markdown"),
    [
        ('<div class="admonition warning"><p class="admonition-title">Hot</p>Go</div>', "> **Warning: Hot**\n>\n> Go"),
        ('<div class="tip"><h3 class="title">Tip</h3><p>Go</div>', "> **Tip**\n>\n> Go"),
        (
            '<div class="theme-admonition theme-admonition-note"><div class="admonitionHeading_x">note</div>Go',
            "> **note**\n>\n> Go",
        ),
        ('<aside class="note">Go</aside>', "> **Note**\n>\n> Go"),
        ('<aside class="footnotes"><ol><li>See <a class="footnote-backref" href="#r">↩</a></ol></aside>', "1. See"),
        ("<b>More</b><i>: x</i> <b>y</b><i><b> z</b></i>", "**More**: x **y *z***"),
        ("<dl><dt>Cog<dd>A wheel</dl>", "**Cog**\n: A wheel"),
        ("<details><summary>Why?</summary>So</details>", "**Why?**\n\nSo"),
        ('<ol start="4"><li>a<li>b<li value="9">c</ol>', "4. a\n5. b\n9) c"),
        (
            "<p>__init__ a_b 2*3 C:\\dir</p><p>1. no</p><p># no",
            "\\_\\_init\\_\\_ a_b 2\\*3 C:\\dir\n\n1\\. no\n\n\\# no",
        ),
        ('<b>See <a href="/a_(b">it</a></b>', "**See** [**it**](http://a.test/a_\\(b)"),
        ("<table><tr><td>1<td><code>a</code></table>", "|  |  |\n| --- | --- |\n| 1 | `a` |"),
    ],
)
def test_markdown_keeps_the_form(source, markdown):
    assert both(source)[1] == markdown


def test_spans_and_empty_cells_shift_no_cell():
    table = "<table><tr><th>A<th>B<th>C<tr><td rowspan=2>a<td colspan=2>b<tr><td><td>c<tr><td colspan=3>all</table>"
    text, markdown = both(table)
    assert text == "A\tB\tC\na\tb\tb\na\t\tc\nall"
    assert markdown.splitlines()[2:] == ["| a | b | b |", "| a |  | c |", "| all |  |  |"]


@pytest.mark.parametrize(
    "image",
    [
        '<img src="data:," data-lazy-src="x.png">',
        '<img src="small.png" data-original="x.png">',
        '<img src="/blank.gif" srcset="s.png 90w, x.png 800w">',
        '<picture><source data-srcset="x.png"><img></picture>',
        '<img src="data:,"><noscript><img src="x.png"></noscript>',
        '<img data-src="x.png"><noscript><img src="x.png"></noscript><img src="t.gif" width=1 height=1>',
    ],
)
def test_an_image_has_its_real_address_once(image):
    assert both(f"<p>a</p>{image}<p>b</p>")[1] == "a\n\n![](http://a.test/x.png)\n\nb"


def test_what_is_not_chosen_takes_its_images_and_rules_along():
    source = "<p>a</p><figure><img src=1><figcaption>no</figure><div><img src=2><hr>no</div><ol><li>no<li>b</ol>"
    assert both(source, without=["no"])[1] == "a\n\n![](http://a.test/1)\n\n2. b"


def test_a_very_long_list_and_a_very_deep_one():
    assert both("<ul>" + "<li>a" * 25_000)[1].count("- a") == 25_000
    assert both("<ul><li>a" * 150)[0].count("a") == 150


BITS = [*"ab12 *_`[]()<>&#!\\|-+=.:~$é", " ", "\n", "&amp;", "<b>", "1. ", "---", "```", "](", "[a]: b", "a@b.c>"]
TAGS = """p div h2 ul ol li li blockquote pre code b i del sup sub br hr table tr td td th dl dt dd a span details
summary caption figure button"""


def random_text(rng, most):
    return "".join(rng.choices(BITS, k=rng.randrange(most)))


@pytest.mark.parametrize("seed", range(8))
def test_markdown_of_any_lines_reads_back_as_their_main_text(seed):
    rng = random.Random(seed)
    attributes = ["", "", " href=/x", " rowspan=2", " colspan=2", " start=3"]
    for _ in range(60):
        tags = rng.choices(TAGS.split(), k=8) + ["table", "tr", "td", "td"] * rng.randrange(2)
        source = "".join(
            f"<{rng.choice(('', '', '/'))}{rng.choice(tags)}{rng.choice(attributes)}>{html.escape(random_text(rng, 6))}"
            for _ in range(25)
        )
        whole, share = outline(source), rng.choice((0.5, 1))
        numbers = [number for number in range(len(whole.lines)) if rng.random() < share]
        markdown = markdown_of(whole, numbers, "http://a.test/")
        assert words(read_back(markdown)) == words("\n".join(texts_of(whole, numbers))), source
        assert markdown_of(whole, numbers, "http://a.test/") == markdown


@pytest.mark.parametrize("seed", range(4))
def test_plain_text_reads_back_sign_for_sign(seed):
    rng = random.Random(seed)
    for _ in range(300):
        text = random_text(rng, 25)
        assert re.split(r"\s+", read_back(plain_markdown(text)).strip()) == re.split(r"\s+", text.strip()), text


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        ('<i class="fa-solid fa-check text-primary"></i>', "✓"),
        ('<div><svg class="lucide lucide-x"><path d="M1"/></svg></div>', "✗"),
        ('<svg><use href="#icon-cross"/></svg>', "✗"),
        ('<i class="fa fa-xmark" aria-hidden="true"></i> <span class="sr-only">Not included</span>', "Not included"),
        ("<svg><title>Partly</title></svg>", "Partly"),
        ('<span title="Planned"><svg><path d="M1"/></svg></span>', "Planned"),
        ("<input type=checkbox disabled checked>", "✓"),
        ('<span class="twemoji"><svg><path d="M1"/></svg></span>', "[icon 1]"),
        ('<i class="fa fa-check"></i> 10 GB', "10 GB"),
        ('<i class="bi bi-check2-circle"></i>', "✓"),
        ('<i class="fa fa-check invisible"></i>', ""),
        ('<span class="sr-only">Free plan:</span><i class="glyphicon glyphicon-remove"></i>', "Free plan: ✗"),
        ('<svg aria-hidden="true" data-testid="CheckIcon"><path d="M1"/></svg>', "✓"),
        ('<svg aria-hidden="true" data-testid="CloseIcon"><path d="M1"/></svg>', "✗"),
        ('<i class="fa fa-check d-none"></i><i class="fa fa-times"></i>', "✗"),
        ('<i class="fa fa-minus"></i>', "\u2013"),
        ('<svg><path d="M1"/></svg>' * 4, "4 \xd7 [icon 1]"),
        ('<i class="fa fa-check" style="display:none"></i>', ""),
        *((f'<span class="{name}"></span>', "") for name in ("no-check", "fi fi-no", "fa-money-check", "btn-close")),
        ('<a href="/delete"><i class="fa fa-times"></i></a>', ""),
        ('<span class="check unchecked"></span>', ""),
        ('<i class="fa-brands fa-x-twitter"></i>', "[icon 1]"),
        ("<input type=checkbox>", ""),
    ],
)
def test_an_icon_that_fills_a_cell_is_named(cell, text):
    said, markdown = both(f"<table><tr><th>Plan<th>Backups<th>Price<tr><td>Free<td>{cell}<td>$0</table>")
    assert said.splitlines()[1].split("\t") == ["Free", text, "$0"]
    assert text in markdown.replace("\\", "")


def test_drawings_without_names_can_be_told_apart():
    cells = "".join(f'<td><svg><path d="{shape}"/></svg>' for shape in ("M1", "M2", "M1"))
    assert both(f"<table><tr><td>Free{cells}</table>")[0] == "Free\t[icon 1]\t[icon 2]\t[icon 1]"


@pytest.mark.parametrize(
    ("tick", "cross"),
    [("bi bi-check-lg", "bi bi-x"), ("glyphicon-ok", "glyphicon-remove"), ("e-fas-check", "e-fas-times-circle")],
)
@pytest.mark.parametrize(
    "row",
    ['<li><span><i class="{}"></i></span> {}</li>', '<li>{1}<i class="{0}"></i>', '<div><svg class="{}"/><p>{}</div>'],
)
def test_what_a_plan_lacks_is_marked(tick, cross, row):
    has, lacks = row.format(tick, "Backups"), row.format(cross, "Support")
    assert both(f"<ul>{has}{lacks}</ul><ul>{has}</ul>")[0] == "✓ Backups\n✗ Support\nBackups"


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ('<div><div>Saved <i class="fa fa-times"></i></div></div>', "Saved"),
        ('<ul><li><i class="fa fa-minus"></i> One</ul>', "One"),
        ('<ul><li><svg/><span class="sr-only">Not included:</span> Support</ul>', "Not included: Support"),
        ('<p>3<span class="sr-only">+</span><span>1</span>/<span>2</span> in', "3 1/2 in"),
        ('<p><span>$10/month</span><span class="d-none">$96/year</span>', "$10/month"),
        ('<h3>Returns?</h3><p class="hidden">Yes, within 30 days.', "Returns?\nYes, within 30 days."),
        ('<p>For all hobs<span class="d-none"> except induction.</span>', "For all hobs except induction."),
        ('<p>Boils in <span class="invisible">90</span> s', "Boils in 90 s"),
        ('<p class="hidden md:line-clamp-2">$25', "$25"),
        ('<style>.now{display:none}</style><p class="now" style="display:block">In stock', "In stock"),
        ('<style>.panel{display:none}</style><p class="panel">30 days', "30 days"),
        ('<p class="hidden">Within 30 days.', "Within 30 days."),
        ('<p class="flex gap-1"><span>$</span><span>29</span></p>', "$29"),
        ('<p class="flex gap-1"><span>H</span><span>i</span></p>', "Hi"),
        ('<ul><li><i class="fa fa-check"></i>Up<li><i class="fa fa-minus"></i>5%</ul>', "✓ Up\n5%"),
        ('<div class="price"><span class="price__sale">$29</span> <s>$40</s></div>', "$29 ~~$40~~"),
        ('<ul><li>Gas <i class="fa fa-times"></i></ul>', "Gas"),
        ('<ul><li>Use <i class="fa fa-check"></i> or<li>use <i class="fa fa-times"></i> now</ul>', "Use or\nuse now"),
        ('<table><tr><td><i class="fa fa-check"></i> SSO<td><i class="fa fa-times"></i> SSO</table>', "✓ SSO\t✗ SSO"),
        ("<p>3 times 10<sup>12</sup> €", "3 times 10^12 €"),
        ("<style>p{color:red} .oos { display: none }</style><p>Tea<p class=oos>Sold out", "Tea"),
        ("<style>@media print{a{top:0}.oos{display:none}}</style><p class=oos>Sold out", "Sold out"),
        ("<style>.oos{display:none}.gone .oos{display:block}</style><p class=oos>Sold out", "Sold out"),
        ('<p class="hidden md:block">$10<p class="d-none d-md-block">$20', "$10\n$20"),
        ('<p class="item hidden">7 kg<p class="item hidden">8 kg', "7 kg\n8 kg"),
        (
            '<div class="price"><p class="price__regular">$25<p class="price__sale"><b class="price-item">$25</b></p>'
            '<span class="price__badge-sale">Sale</span><span class="price__badge-sold-out">Sold out</span></div>',
            "$25",
        ),
        (
            '<div class="price price--on-sale price--sold-out"><p class="price__regular">$20'
            '<p class="price__sale"><s class="price-item">$25</s> $20</p>'
            '<span class="price__badge-sold-out">Sold out</span></div>',
            "~~$25~~ $20\nSold out",
        ),
        (
            '<pre><span class="line diff remove">port: 80</span>\n<span class="line diff add">port: 443</span></pre>',
            "-port: 80\n+port: 443",
        ),
        ("<p>19<sup>99</sup> €, or $29<sub>/mo</sub>", "19.99 €, or $29/mo"),
        ("<p>Press <kbd>Ctrl</kbd><kbd>C</kbd>.", "Press Ctrl C."),
        ('<div class="flex gap-2"><span>2</span><span>cups</span><span>flour</span></div>', "2 cups flour"),
    ],
)
def test_text_is_as_a_browser_shows_it(source, text):
    assert both(source)[0] == text
