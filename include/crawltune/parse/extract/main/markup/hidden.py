"""States and figures that a page holds ready and does not show, such as "Sold out" on goods that are in stock.

Other text that a class hides stays: it is mostly an answer, a tab or a sentence's end, which a reader can open.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from selectolax.lexbor import LexborNode

from crawltune.parse.extract.main.markup.census import Page
from crawltune.parse.extract.main.markup.edits import (
    FOR_READERS,
    HIDING,
    ancestors,
    remove,
    replace,
    sibling,
    text_beside,
    value,
    words,
)
from crawltune.parse.extract.main.roles import STOCK, is_panel

_LONGEST = 60  # characters
_FIGURE = re.compile(r"[$€£¥]? ?\d\S*(?: \S+){0,2}")
_SHOWN_SOMETIMES = re.compile(r"(?<![\w-])d-\w+-(?!none)|:|-(?:block|flex|inline)\b|show|visible|active|current")
_HOLDING_DATA = frozenset(("li", "tr", "td", "th", "tbody", "thead", "dd", "dt", "pre", "h1", "body", "html", "main"))
_HIDING_RULE = re.compile(r"\{\s*display\s*:\s*none")
_ONE_CLASS = re.compile(r"\s*\.([a-z][\w-]*)\s*", re.ASCII)
_MOST_RULES = 100
# Shopify's own themes print every state of a price, and a class around them shows one.
_OTHER_STATES = (
    ".price:has(.price__regular):not(.price--sold-out) :is(.price__badge-sold-out, .price__badge--sold-out), "
    ".price:has(.price__regular):not(.price--on-sale) :is(.price__badge-sale, .price__badge--sale), "
    ".price:not(.price--on-sale) .price__regular ~ .price__sale:has(.price-item), "
    ".price--on-sale:has(.price__sale .price-item) .price__regular"
)
_DENIAL = re.compile(r"(?:not (?:included|available|supported)|excluded):?", re.IGNORECASE)


def _hidden_by_sheets(page: Page) -> Iterator[str]:
    """Classes that a plain rule in the page hides, and that no other rule names."""
    sheet, depth, end = page.sheet, 0, 0
    for rule in islice(_HIDING_RULE.finditer(sheet), _MOST_RULES):
        start, end = end, rule.start()
        depth += sheet.count("{", start, end) - sheet.count("}", start, end)
        found = _ONE_CLASS.fullmatch(sheet, sheet.rfind("}", 0, end) + 1, end)
        if not depth and found and page.has_class(found[1].lower()) and sheet.count(f".{found[1]}") == 1:
            yield found[1]


def _is_stock(text: str) -> bool:
    return len(text) <= _LONGEST and any(state.match(text) for state in STOCK.values())


def _is_state(text: str) -> bool:
    """An icon has no text."""
    return not text or _is_stock(text) or bool(len(text) <= _LONGEST and _FIGURE.fullmatch(text))


def _is_held_ready(node: LexborNode) -> bool:
    """Of several alike in a row, a "show more" makes a list."""
    classes = value(node, "class")
    is_shown = _SHOWN_SOMETIMES.search(classes) or "display" in value(node, "style")
    if node.tag in _HOLDING_DATA or is_shown or not _is_state(words(node)):
        return False
    beside = (sibling(node, side) for side in ("prev", "next"))
    is_in_row = any(each is not None and classes and value(each, "class") == classes for each in beside)
    return not (is_in_row or is_panel(node.attributes) or node.css_first("img, h1, pre, code") is not None)


def _with_class(page: Page, names: Iterable[str]) -> list[LexborNode]:
    return page.tree.css(selector) if (selector := ", ".join(f".{name}" for name in names)) else []


def drop_unshown(page: Page) -> None:
    """A rule in the page is weaker evidence, since one for another class or an id may undo it."""
    by_sheets = [node for node in _with_class(page, _hidden_by_sheets(page)) if _is_stock(words(node))]
    found = list(filter(_is_held_ready, _with_class(page, filter(page.has_class, HIDING)) + by_sheets))
    for node in found + (page.tree.css(_OTHER_STATES) if page.has_class("price__sale") else []):
        remove(node)


def keep_sense(page: Page) -> None:
    """Text for screen readers is left out later. That must not join two numbers, nor turn a denial into a claim."""
    for node in _with_class(page, filter(page.has_class, FOR_READERS)):
        if _DENIAL.fullmatch(said := words(node)) and any(each.tag == "li" for each in ancestors(node, 3)):
            replace(node, f" {said} ")
        elif text_beside(node, "prev")[-1:].isdecimal() and text_beside(node, "next")[:1].isdecimal():
            node.insert_before(" ")
