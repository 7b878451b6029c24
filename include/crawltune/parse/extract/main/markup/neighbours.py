"""Elements that touch in the markup, and that a style sets apart. Joined, "Mar 7" and "25" would read "Mar 725"."""

from __future__ import annotations

import re

from selectolax.lexbor import LexborNode

from crawltune.parse.extract.main.markup.census import Page
from crawltune.parse.extract.main.markup.edits import ancestors, value
from crawltune.parse.extract.main.markup.raised import follows_whole_price

# Emphasis and its like are left out, since they often start within a word.
_TAGS = ("span", "a", "time", "label", "small", "cite", "data", "kbd")
_SECOND = ", ".join(f"* + {tag}" for tag in _TAGS)
_CODE = frozenset(("pre", "code", "kbd", "samp", "tt"))  # where each token has an element
_EDITORS_CLASS = re.compile(r"\b[cs]\d+\b|TextRun|\bMso")
_CENTS = re.compile(r"(?:(?<![a-z])c|C)ents?\b|[Ff]rac|[Dd]ecimal|vertical-align")
_GAP = re.compile(r"(?<!\S)(?:gap(?:-x)?|space-x)-[1-9]")  # the classes of Tailwind and Bootstrap
_WORDS = re.compile(r"(?![^\W\d]\n[^\W\d]\Z).?[^$€£¥\s]\n\w.?")  # around a line break
_PRICE = re.compile(r"[$€£¥] ?\d")
_LAST_WORD = re.compile(r"[^\W_]*\Z")


def _is_spaced(character: str) -> bool:
    """Whether it belongs to a script that puts spaces between words."""
    return character.isdecimal() or character.lower() != character.upper()


def stand_apart(left: str, right: str, *, are_links: bool, look_alike: bool) -> bool:
    """From the texts of two elements with nothing between them."""
    last, first = left[-1:], right[:1]
    if not last or not (_is_spaced(last) or last in "%)"):
        return False
    word = _LAST_WORD.findall(left[-4:])[0]
    is_word = len(word) > 2 and not word.isdecimal()  # unlike the start of `iPhone`, `NaCl` or `US$`
    if _PRICE.match(right):
        return is_word or bool(_PRICE.search(left))  # else its sign may stand for the point, as in 19€99
    if not _is_spaced(first):
        return False
    if are_links:
        return is_word or last.isdecimal() or " " in left
    if first.islower():
        return False
    if last.islower():
        return is_word and (first.isupper() or not look_alike)
    return not look_alike and (len(left) > 2 or (first.isdecimal() and " " in right))


def _is_run(node: LexborNode) -> bool:
    """Editors cut prose into these anywhere."""
    return "style" in node.attrs or "lang" in node.attrs or bool(_EDITORS_CLASS.search(value(node, "class")))


def _are_cents(node: LexborNode) -> bool:
    is_set_off = node.tag == "small" or _CENTS.search(f"{value(node, 'class')} {value(node, 'style')}")
    return bool(is_set_off and re.fullmatch(r"\d\d", node.text()) and follows_whole_price(node))


def _are_labels(left: LexborNode, right: LexborNode) -> bool:
    are_links = left.tag == right.tag == "a" and value(left, "href") != value(right, "href")
    look_alike = left.tag == right.tag and value(left, "class") == value(right, "class")
    is_apart = stand_apart(left.text(), right.text(), are_links=are_links, look_alike=look_alike)
    return is_apart and (are_links or not (_is_run(left) or _is_run(right)))


def _have_gap(left: LexborNode, right: LexborNode, parent: LexborNode) -> bool:
    """But for a currency's sign, and a word that is spaced out letter by letter."""
    if left.tag == right.tag == "kbd":
        return True
    return bool(_GAP.search(value(parent, "class")) and _WORDS.fullmatch(f"{left.text()[-2:]}\n{right.text()[:2]}"))


def set_apart(page: Page) -> None:
    holders: dict[int, bool] = {}

    def holds_labels(parent: LexborNode) -> bool:
        """Unlike a sentence, or code."""
        if (key := parent.mem_id) not in holders:
            is_code = not _CODE.isdisjoint(each.tag for each in (parent, *ancestors(parent)))
            holders[key] = not is_code and not parent.text(deep=False).strip()
        return holders[key]

    for node in page.tree.css(_SECOND):
        if (left := node.prev) is None or left.tag not in _TAGS or (parent := node.parent) is None:
            continue
        if _are_cents(node):
            node.insert_before(".")
        elif _have_gap(left, node, parent) or (_are_labels(left, node) and holds_labels(parent)):
            node.insert_before(" ")
