"""A block of code is one `pre` with its lines and their indentation, and without their numbers."""

from __future__ import annotations

import re
from itertools import islice, pairwise

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawltune.parse.extract.main.markup.census import Page
from crawltune.parse.extract.main.markup.edits import (
    BLOCKS,
    ancestors,
    children,
    element,
    fill,
    prepend,
    remove,
    replace,
    value,
)

_GUTTER = re.compile(
    r"line?[-_]?(?:no|nr|num)|gutter|blob-num|(?<![a-z])(?:lnt?|lnum|gl)(?![a-z])|user-select:\s*none|select-none", re.I
)
_MAY_BE_GUTTER = "[class*=lin i], [class*=ln], [class*=gutter], .gl, .select-none, [style*=user-select]"
_NUMBERS = re.compile(r"[\d\s.:|]*")
_LINE = ".line, .code-line, .token-line, .cm-line, [data-line]"
_EDITED_LINES = {"-": ".line.diff.remove, .ec-line.del", "+": ".line.diff.add, .ec-line.ins"}  # a style adds the sign
_NAMED = re.compile(
    r"(?:(?<!\S)(?:language-|lang-|highlight-source-|highlight-text-|highlight-|mw-highlight-lang-|sourceCode |hljs )"
    r"|brush:\s*)(?!language-|lang-|hljs|notranslate)([\w+#-]+)"
)
_NO_LANGUAGE = frozenset(("default", "none", "text", "plain", "plaintext", "undefined", "nohighlight"))


def language_of(pre: LexborNode) -> str:
    """It is named on the block, in it, or on a wrapper. A wrapper's `lang-` is more often the language of prose."""
    own = [*pre.css("code")[:1], pre]
    for place, node in enumerate((*own, *ancestors(pre, 3))):
        classes = value(node, "class") if place < len(own) else re.sub(r"(?<!\S)lang-", "", value(node, "class"))
        if place >= len(own) and (node.tag not in ("div", "figure", "code") or any(islice(node.iter(), 4, None))):
            break
        found = _NAMED.search(classes) or re.fullmatch(r"highlight (?!highlight|notranslate)([a-z+#]+)", classes)
        name = value(node, "data-lang") or value(node, "data-language") or (found[1] if found else "")
        if re.fullmatch(r"[\w+#-]{1,30}", name := name.lower()):
            return "" if name in _NO_LANGUAGE else name
    return ""


def _is_gutter(node: LexborNode) -> bool:
    is_named = _GUTTER.search(f"{value(node, 'class')} {value(node, 'style')}") or "data-line-number" in node.attrs
    return bool(is_named and _NUMBERS.fullmatch(node.text()))


def _counts(node: LexborNode) -> bool:
    numbers = node.text(separator=" ").split()
    is_numbers = bool(numbers) and all(each.isdecimal() and len(each) < 9 for each in numbers)
    return is_numbers and all(int(one) + 1 == int(other) for one, other in pairwise(numbers))


def _gather(node: LexborNode, pieces: list[str], lines: set[int]) -> None:
    """An element that is a line ends it, whether or not a line break in or after it does so too."""
    has_ended = False
    for child in node.iter(include_text=True):
        if child.is_text_node:
            text = child.text_content or ""
            is_between = has_ended and text.isspace() and child.next is not None and child.next.tag in BLOCKS
            pieces += filter(None, ["" if is_between else text.removeprefix("\n") if has_ended else text])
        elif child.tag == "br":
            pieces.append("\n")
        elif child.is_element_node and child.tag not in ("button", "script", "style", "svg"):
            is_line = (child.tag in BLOCKS and child.tag != "td") or child.mem_id in lines
            if is_line and pieces and not pieces[-1].endswith("\n"):
                pieces.append("\n")
            size = len(pieces)
            _gather(child, pieces, lines)
            if has_ended := is_line and (len(pieces) == size or not pieces[-1].endswith("\n")):
                pieces.append("\n")
            continue
        has_ended = False


def _code_in(node: LexborNode) -> str:
    pieces: list[str] = []
    _gather(node, pieces, set() if "\n" in node.text().strip() else {line.mem_id for line in node.css(_LINE)})
    return "".join(pieces).replace("\xa0", " ")


def _code_cells(table: LexborNode) -> list[LexborNode]:
    """None unless each row is line numbers and code."""
    if (
        (first := table.css_first("td, th")) is None
        or first.css_first("table")
        or not (_is_gutter(first) or _counts(first))
    ):
        return []
    rows = [children(row) for row in table.css("tr")]
    if any(len(row) != 2 for row in rows):
        return []
    if len(rows) == 1 and first.css_first("pre") and rows[0][1].css_first("pre"):
        return [rows[0][1]]
    is_code = bool(rows[0][1].css_first("pre, code") or re.search("code|blob", value(rows[0][1], "class")))
    is_code = is_code or any(above.tag == "pre" for above in ancestors(table, 2))
    return [code for _, code in rows] if is_code and all(_is_gutter(numbers) for numbers, _ in rows) else []


def _from_table(tree: LexborHTMLParser, table: LexborNode) -> None:
    title = table.css_first("th.filename") if "highlight" in value(table, "class") else None  # of Pygments
    if title is not None and title.parent is not None:
        table.insert_before(element(tree, "p", title.text()), move=True)
        remove(title.parent)
    if not (cells := _code_cells(table)):
        return
    if len(cells) > 1 or (pre := cells[0].css_first("pre")) is None:
        pre = element(tree, "pre", "\n".join(_code_in(cell).strip("\n") for cell in cells))
        pre.attrs["class"] = value(table, "class")
        if language := value(table, "data-tagsearch-lang"):
            pre.attrs["data-lang"] = language
    replace(table, pre)


def _unnamed_gutter(pre: LexborNode) -> list[LexborNode]:
    """Lines that are blocks, each with its number before the block of its code."""
    parts = ([part for part in children(line) if part.tag != "style"] for line in pre.css("div"))
    found = [each[0] for each in parts if len(each) == 2 and each[1].tag == "div" and each[0].text().isdecimal()]
    return found if [node.text() for node in found] == [str(n + 1) for n in range(len(found))] else []


def without_line_numbers(page: Page) -> None:
    for table in page.tags("table"):
        _from_table(page.tree, table)
    for pre in page.tags("pre"):
        for node in [*filter(_is_gutter, pre.css(_MAY_BE_GUTTER))] or _unnamed_gutter(pre):
            remove(node)
        for mark, selector in _EDITED_LINES.items() if page.has_class("diff") or page.has_class("ec-line") else ():
            for line in pre.css(selector):
                prepend(line.css_first("div.code") or line, mark)
        if pre.css_first(f"div, li, p, tr, pre pre, {_LINE}") is not None:
            code = element(page.tree, "code", _code_in(pre))
            inner = pre.css("pre")[-1]
            code.attrs["data-lang"] = language_of(pre) or language_of(inner)
            fill(pre, code)
