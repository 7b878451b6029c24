"""Short texts that a page holds ready and does not show, such as "Sold out" on goods that are in stock.

Longer ones stay: they are mostly folded content, which a reader can open.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

from selectolax.lexbor import LexborNode

from crawltune.parse.extract.main.markup.census import Page
from crawltune.parse.extract.main.markup.edits import ancestors, remove, replace, sibling, text_beside, value, words
from crawltune.parse.extract.main.roles import is_panel

_LONGEST = 60  # characters
_HIDING = ("hidden", "is-hidden", "hide", "d-none", "invisible")
_SHOWN_SOMETIMES = re.compile(
    r"(?<![\w-])d-\w+-(?!none)|[:_-](?:block|flex|inline|grid|table|contents)\b|show|\bvisible|:!|active"
)
_HOLDING_DATA = frozenset(("li", "tr", "td", "th", "tbody", "thead", "dd", "dt", "pre", "h1", "body", "html", "main"))
_HIDING_RULE = re.compile(r"\{\s*display\s*:\s*none")
_ONE_CLASS = re.compile(r"\s*\.([a-z][\w-]*)\s*", re.ASCII)
_MOST_RULES = 100
# Shopify's own themes print every state of a price, and a class around them shows one.
_OTHER_STATES = (
    ".price:not(.price--sold-out) :is(.price__badge-sold-out, .price__badge--sold-out), "
    ".price:not(.price--on-sale) :is(.price__sale, .price__badge-sale, .price__badge--sale), "
    ".price--on-sale:has(.price__sale) .price__regular"
)
_FOR_READERS = ("sr-only", "visually-hidden")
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


def _is_held_ready(node: LexborNode) -> bool:
    """Of several alike in a row, a "show more" makes a list."""
    classes = value(node, "class")
    if node.tag in _HOLDING_DATA or _SHOWN_SOMETIMES.search(classes) or len(node.text(strip=True)) > _LONGEST:
        return False
    beside = (sibling(node, side) for side in ("prev", "next"))
    is_in_row = any(each is not None and classes and value(each, "class") == classes for each in beside)
    return not (is_in_row or is_panel(node.attributes) or node.css_first("img, h1") is not None)


def drop_unshown(page: Page) -> None:
    selectors = [f".{name}" for name in (*filter(page.has_class, _HIDING), *_hidden_by_sheets(page))]
    if b"visibility:" in page.utf8:
        selectors += ['[style*="visibility:hidden"]', '[style*="visibility: hidden"]']
    found = list(filter(_is_held_ready, page.tree.css(", ".join(selectors)))) if selectors else []
    for node in found + (page.tree.css(_OTHER_STATES) if page.has_class("price__sale") else []):
        remove(node)


def keep_sense(page: Page) -> None:
    """Text for screen readers is left out later. That must not join two numbers, nor turn a denial into a claim."""
    selector = ", ".join(f".{name}" for name in _FOR_READERS if page.has_class(name))
    for node in page.tree.css(selector) if selector else ():
        if _DENIAL.fullmatch(said := words(node)) and any(each.tag == "li" for each in ancestors(node, 3)):
            replace(node, f" {said} ")
        elif text_beside(node, "prev")[-1:].isdecimal() and text_beside(node, "next")[:1].isdecimal():
            node.insert_before(" ")
