"""Elements that touch in the markup, and that a style sets apart. Joined, "Mar 7" and "25" would read "Mar 725"."""

from __future__ import annotations

from selectolax.lexbor import LexborNode

from crawltune.parse.extract.main.markup.census import Page
from crawltune.parse.extract.main.markup.edits import ancestors, value

# Emphasis and its like are left out, since they often start within a word.
_TAGS = ("span", "a", "time", "label", "small", "cite", "data")
_SECOND = ", ".join(f"* + {tag}" for tag in _TAGS)
_CODE = frozenset(("pre", "code", "kbd", "samp", "tt"))  # where each token has an element
_LONGEST_LABEL = 40  # characters. More is prose, which editors cut into runs anywhere
_SIGNS = "$€£¥"


def stand_apart(left: str, right: str, *, are_links: bool, look_alike: bool) -> bool:
    """From the texts of two elements with nothing between them."""
    last, first = left[-1:], right[:1]
    if not (last.isalnum() or last in tuple("%)")) or not (first.isalnum() or first in tuple(_SIGNS)):
        return False
    if are_links:
        return len(left) > 1 or not first.islower()  # not an initial
    if first in _SIGNS:
        return any(map(str.isdecimal, right[:3]))  # else it is the sign of the number before it
    if len(left) == 1 and len(right) == 1:  # an effect has put each character into an element
        return False
    if last.islower() and first.isupper():
        return True
    is_label = max(len(left), len(right)) <= _LONGEST_LABEL and len(left) > 1 and not look_alike
    return (first.isupper() or first.isdecimal()) and (is_label or (last.islower() and len(left) > 3))


def _stands_apart(left: LexborNode, right: LexborNode) -> bool:
    are_links = left.tag == right.tag == "a" and value(left, "href") != value(right, "href")
    is_run = "style" in left.attrs or "style" in right.attrs or "lang" in right.attrs  # as word processors write
    look_alike = is_run or (left.tag == right.tag and value(left, "class") == value(right, "class") != "")
    return stand_apart(left.text(), right.text(), are_links=are_links, look_alike=look_alike)


def set_apart(page: Page) -> None:
    for node in page.tree.css(_SECOND):
        left = node.prev
        if left is None or left.tag not in _TAGS or not _stands_apart(left, node):
            continue
        if _CODE.isdisjoint(above.tag for above in ancestors(node, 6)):
            node.insert_before(" ")
