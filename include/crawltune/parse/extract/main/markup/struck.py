"""Text that is struck out stands between `~~`, so that an old price does not pass for the current one."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from crawltune.parse.extract.main.markup.census import Page
from crawltune.parse.extract.main.markup.edits import (
    BLOCKS,
    STRUCK_FROM,
    STRUCK_TO,
    ancestors,
    element,
    replace,
    text_beside,
    value,
)

_DECLARED = re.compile(r"text-decoration(?:-line)?\s*:([^;}]*)", re.IGNORECASE)
_CLASS = re.compile(
    r"(?<!\S)(?:(?:[\w-]*[-_])?(?:line-?through|strike-?(?:through|out)|struck(?:-out)?|crossed-out)"
    r"|(?:a-text-|text-|is-|price[-_]+)?strike|strike-?price)(?!\S)",
    re.IGNORECASE,
)
_STRUCK_NAMES = ("through", "strike", "struck", "crossed-out")
_OLD_PRICES = (
    *(f"{age}{gap}price" for age in ("old", "was", "compare-at") for gap in ("", "-", "_")),
    *(f"price{gap}{age}" for age in ("old", "was") for gap in ("", "-", "_", "--", "__")),
)
_ANY_BLOCK = ",".join(sorted(BLOCKS))
_MOST_RULES = 30
_LONGEST = 1000  # characters, for what only a class or a style sheet strikes out


def _rules(sheet: str, word: str) -> Iterator[tuple[str, bool]]:
    """The selectors of those that hold the word and set a decoration, and whether it strikes. None under `@media`."""
    end = depth = 0
    for _ in range(_MOST_RULES):
        if (place := sheet.find(word, end)) < 0 or (close := sheet.find("}", place)) < 0:
            return
        depth += sheet.count("{", end, close) - sheet.count("}", end, close) - 1
        start, end = sheet.rfind("}", 0, place) + 1, close + 1
        selector, _, body = re.sub(r"(?s)/\*.*?(?:\*/|\Z)", "", sheet[start:close]).partition("{")
        if depth == 0 and (declared := _DECLARED.findall(body)):
            yield selector.rpartition(";")[2], "line-through" in declared[-1]


def _matches(tree: LexborHTMLParser, selectors: str) -> Iterator[LexborNode]:
    for selector in selectors.split(",")[:_MOST_RULES]:
        if not re.search(r":(?!not|first|last|nth)", selector) and selector.strip() not in ("", "del", "s", "strike"):
            with suppress(SelectolaxError):
                yield from tree.css(selector.strip())


def _by_sheets(page: Page) -> list[LexborNode]:
    """An element that another rule for one of its classes decorates differently is left alone."""
    tree, sheet = page.tree, page.sheet
    found = [node for rule, strikes in _rules(sheet, "line-through") if strikes for node in _matches(tree, rule)]
    names = sorted({name for node in found for name in value(node, "class").split()})[:_MOST_RULES]
    others = {rule for name in names for rule, strikes in _rules(sheet, "." + name) if not strikes}
    spared = {node.mem_id for rule in others for node in _matches(tree, rule)}
    return [node for node in found if node.mem_id not in spared and _says_struck(node) is not False]


def _says_struck(node: LexborNode) -> bool | None:
    declared = _DECLARED.findall(value(node, "style"))
    return "line-through" in declared[-1].lower() if declared else None


def _is_struck(node: LexborNode) -> bool:
    if (said := _says_struck(node)) is not None:
        return said
    if _CLASS.search(classes := value(node, "class")):
        return len(node.text()) < _LONGEST and not re.search(r"\bno-(?:line|strike)", classes)
    is_old = any(name in _OLD_PRICES for name in classes.lower().split())
    return is_old and bool(re.fullmatch(r"\D{0,30}\d.{0,30}", node.text(strip=True)))


def _has_blocks(node: LexborNode) -> bool:
    return node.is_element_node and node.css_first(_ANY_BLOCK) is not None


def _texts(run: list[LexborNode]) -> list[LexborNode]:
    inside = ([node] if node.is_text_node else node.traverse(include_text=True) for node in run)
    return [text for nodes in inside for text in nodes if text.is_text_node]


def _enclose(tree: LexborHTMLParser, run: list[LexborNode]) -> None:
    """The marks touch the text, and stand apart from other words, or Markdown would not take them for marks."""
    if not (whole := "".join(text.text_content or "" for text in _texts(run))).strip():
        return
    before, after = text_beside(run[0], "prev")[-1:], text_beside(run[-1], "next")[:1]
    run[0].insert_before(" " * (whole[0].isspace() or before not in ("(", "[")))
    run[0].insert_before(element(tree, STRUCK_FROM, "~~"), move=True)
    run[-1].insert_after(" " * (whole[-1].isspace() or after not in tuple(".,;:!?)]")))
    run[-1].insert_after(element(tree, STRUCK_TO, "~~"), move=True)
    texts = _texts(run)
    values = [text.text_content or "" for text in texts]
    for order, strip in ((range(len(texts)), str.lstrip), (range(len(texts))[::-1], str.rstrip)):
        for place in order:
            values[place] = strip(values[place])
            if values[place]:
                break
    for text, new in zip(texts, values, strict=True):
        replace(text, new)


def _strike(tree: LexborHTMLParser, node: LexborNode) -> None:
    for has_blocks, run in groupby(list(node.iter(include_text=True)), _has_blocks):
        if has_blocks:
            for child in run:
                _strike(tree, child)
        else:
            _enclose(tree, [child for child in run if not child.is_comment_node])


def mark(page: Page) -> None:
    tree = page.tree
    found = [node for node in page.tags("del", "s", "strike") if _says_struck(node) is not False]
    found += filter(_is_struck, page.classed(*_STRUCK_NAMES, *(_OLD_PRICES if page.names("price") else ())))
    if b"line-through" in page.utf8 or b"LINE-THROUGH" in page.utf8:
        found += filter(_says_struck, tree.css("[style*=line-through i]"))
        found += (node for node in _by_sheets(page) if len(node.text()) < _LONGEST)
    struck = {node.mem_id: node for node in found}
    for node in struck.values():
        if not any(above.mem_id in struck for above in ancestors(node)):
            _strike(tree, node)
