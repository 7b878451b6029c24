"""A formula is its TeX between dollar signs, once. Pages hold it up to three times: drawn, as MathML and as source."""

from __future__ import annotations

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawltune.parse.extract.main.markup.census import Page
from crawltune.parse.extract.main.markup.edits import (
    FORMULA,
    ancestors,
    element,
    fill,
    remove,
    replace,
    sibling,
    value,
)
from crawltune.parse.extract.main.markup.mathml import tex_of, tex_of_katex

_WRAPPER = re.compile(r"(?<!\S)(?:katex(?:-display)?|mwe-math-element|MathJax(?:_(?:Display|SVG|CHTML))*)(?!\S)")
_DELIMITED = re.compile(
    r"\\\((?P<inline>.{1,2000}?)\\\)|\\\[(?P<display>.{1,2000}?)\\\]|\$\$(?P<dollars>[^$]+)\$\$"
    r"|(?P<environment>\\begin\{(?P<name>[a-z]+\*?)\}.{1,2000}?\\end\{(?P=name)\})"
    r"|(?<!\\)\$(?=[^\s$])(?=[^$]*[\\_^])(?P<dollar>[^$]*[^\s$])\$(?!\d)",  # two prices are no formula
    re.DOTALL,
)
_STYLED = re.compile(r"\{\\(?:display|text)style\s(.*)\}", re.DOTALL)
_COMMENT = re.compile(r"(?<!\\)%.*\n")
# After these, Markdown would see a tag, a link, code or emphasis within a word. To TeX a space means nothing.
_HAZARD = re.compile(r"<(?=[A-Za-z/!?])|\](?=\()|(?<!\\)~(?=~)|&(?=#?\w+;)|(?<=[^\W_])\*(?=[^\W_])")
_VERBATIM = frozenset(("script", "style", "pre", "code", "textarea", "kbd", "samp", FORMULA))
_DRAWS = re.compile(rb"at(?:h[Jj]ax|hInElement|ex[./@-](?:min|js|dist|auto|\d))")  # MathJax or KaTeX is loaded
_MARKED = ".arithmatex, .math, .mathjax, .mwe-math-fallback-source-inline, .mwe-math-fallback-source-display"


def harmless(tex: str) -> str:
    """The same formula, in which a reader of Markdown that knows no TeX loses no word."""
    spaced = _HAZARD.sub(lambda found: " * " if found[0] == "*" else found[0] + " ", tex)
    return " ".join(spaced.replace("`", "\u2018").split())


def _formula(tree: LexborHTMLParser, tex: str, is_display: bool) -> LexborNode | str:
    tex = _COMMENT.sub(" ", tex).strip()
    if not (tex := harmless(styled[1] if (styled := _STYLED.fullmatch(tex)) else tex)):
        return ""
    if is_display:
        return element(tree, "div", element(tree, FORMULA, f"$${tex}$$"))
    return element(tree, FORMULA, f"${tex}$")


def _from_scripts(page: Page) -> None:
    """MathJax 2 puts a preview and its drawing before the source."""
    for script in page.tags("script"):
        if (kind := value(script, "type")).startswith("math/"):
            while (drawn := sibling(script, "prev")) and re.search("MathJax|mjx-", value(drawn, "class")):
                remove(drawn)
            tex = script.text().replace("% <![CDATA[", "").replace("%]]>", "")
            if "mml" in kind and (math := LexborHTMLParser(tex).css_first("math")):
                tex = tex_of(math)
            replace(script, _formula(page.tree, tex, "display" in kind))


def _from_mathml(page: Page) -> None:
    for math in page.tags("math"):
        around = [each for each in ancestors(math, 5) if each.tag == "mjx-container" or _is_wrapper(each)]
        whole = around[-1] if around else math
        source = math.css_first('annotation[encoding*="tex" i]')
        tex = source.text() if source else value(math, "alttext") or tex_of(math)
        is_display = value(math, "display") == "block" or "-display" in value(whole, "class").lower()
        replace(whole, _formula(page.tree, tex, is_display))
    for drawn in (node for node in page.tags("mjx-container") if node.parent is not None):
        source = drawn.css_first("[data-latex]")
        tex = value(source, "data-latex") if source else tex_of(drawn)
        replace(drawn, _formula(page.tree, tex, value(drawn, "display") == "true"))


def _is_wrapper(node: LexborNode) -> bool:
    return bool(_WRAPPER.search(value(node, "class")))


def _from_images(tree: LexborHTMLParser) -> None:
    for image in tree.css("img.math, img.latex, div.math img, img[class*=mwe-math]"):
        if tex := value(image, "alt"):
            replace(image, _formula(tree, tex, is_display=False))


def _pieces(tree: LexborHTMLParser, text: str) -> Iterator[LexborNode | str]:
    end = 0
    for found in _DELIMITED.finditer(text):
        yield text[end : found.start()]
        yield _formula(tree, found[found.lastgroup or 0], found.lastgroup not in ("inline", "dollar"))
        end = found.end()
    yield text[end:]


def _from_text(tree: LexborHTMLParser, root: LexborNode) -> None:
    """What a script would have drawn."""
    texts = (node for node in root.traverse(include_text=True) if node.is_text_node)
    for node in [node for node in texts if "\\" in (text := node.text_content or "") or "$" in text]:
        if _VERBATIM.isdisjoint(above.tag for above in ancestors(node, 4)):
            for piece in _pieces(tree, node.text_content or ""):
                node.insert_before(piece, move=True)
            remove(node)


def _from_marked(tree: LexborHTMLParser) -> None:
    """Within these, even a lone letter between dollar signs is a formula."""
    for node in tree.css(_MARKED):
        text = node.text().strip()
        if node.css_first(FORMULA) is None and (found := re.fullmatch(r"(\$\$?)([^$]+)\1", text)):
            fill(node, _formula(tree, found[2], found[1] == "$$" or "display" in value(node, "class")))
        else:
            _from_text(tree, node)


def as_tex(page: Page) -> None:
    tree = page.tree
    _from_scripts(page)
    _from_mathml(page)
    for drawn in tree.css(".katex-html") if page.names("katex-html") else ():
        replace(drawn, _formula(tree, tex_of_katex(drawn), is_display=False))
    if page.names("math", "latex"):
        _from_images(tree)
        _from_marked(tree)
    if tree.body and _DRAWS.search(page.utf8):
        _from_text(tree, tree.body)
