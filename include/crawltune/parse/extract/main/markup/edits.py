"""Small ways to look around in a tree and to change it. A removed node is only detached, so it stays safe to touch."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawltune.parse.formats.blocks import BLOCK_TAGS

BLOCKS = frozenset(BLOCK_TAGS.split()) - {"br"}
# Elements of our own, which tell the writer of Markdown that their text is markup already.
FORMULA, STRUCK_FROM, STRUCK_TO = "crawltune-formula", "crawltune-struck-from", "crawltune-struck-to"
HIDING = ("hidden", "is-hidden", "hide", "d-none")  # classes
FOR_READERS = ("sr-only", "visually-hidden")
_HIDING_CLASS = re.compile(rf"(?<!\S)(?:{'|'.join(HIDING)}|collapsed?)(?!\S)")
_NEAR = 20  # nodes


def value(node: LexborNode, name: str) -> str:
    return (node.attrs.get(name) or "") if node.is_element_node else ""


def words(node: LexborNode) -> str:
    return " ".join(node.text().split())


def children(node: LexborNode) -> list[LexborNode]:
    return [child for child in node.iter() if child.is_element_node]


def ancestors(node: LexborNode, most: int = 100) -> Iterator[LexborNode]:
    for _ in range(most):
        if (parent := node.parent) is None or not parent.is_element_node:
            return
        yield (node := parent)


def sibling(node: LexborNode, side: str) -> LexborNode | None:
    """The `next` or `prev` element, unless text lies between."""
    found: LexborNode | None = getattr(node, side)
    while found is not None and not found.is_element_node:
        if (found.text_content or "").strip():
            return None
        found = getattr(found, side)
    return found


def _beside(node: LexborNode, side: str) -> Iterator[LexborNode]:
    for level in (node, *ancestors(node, 5)):
        if level.tag in BLOCKS:
            return
        other = level
        while (other := getattr(other, side)) is not None:
            yield other


def text_beside(node: LexborNode, side: str) -> str:
    """The nearest text in the same line, on the side `next` or `prev`."""
    for other in islice(_beside(node, side), _NEAR):
        if other.tag in BLOCKS or other.tag == "br":
            break
        if not other.is_comment_node and (text := other.text()):
            return text
    return ""


def element(tree: LexborHTMLParser, tag: str, content: str | LexborNode) -> LexborNode:
    node = tree.create_node(tag)
    node.insert_child(content, move=True)
    return node


def remove(node: LexborNode) -> None:
    if node.parent is not None:
        node.decompose(recursive=False)


def replace(node: LexborNode, new: str | LexborNode) -> None:
    if node.parent is not None:
        node.insert_before(new, move=True)
        remove(node)


def prepend(node: LexborNode, new: str | LexborNode) -> None:
    if (first := node.first_child) is None:
        node.insert_child(new, move=True)
    else:
        first.insert_before(new, move=True)


def start_text_with(node: LexborNode, mark: str) -> None:
    """Within the block that holds its first text, so that both make one line."""
    texts = (each for each in node.traverse(include_text=True) if each.is_text_node)
    if (first := next((each for each in texts if (each.text_content or "").strip()), None)) is not None:
        first.insert_before(mark)


def fill(node: LexborNode, new: str | LexborNode) -> None:
    for child in list(node.iter(include_text=True)):
        remove(child)
    node.insert_child(new, move=True)


def wrap_content(tree: LexborHTMLParser, node: LexborNode, tag: str) -> LexborNode:
    wrapper = tree.create_node(tag)
    for child in list(node.iter(include_text=True)):
        wrapper.insert_child(child, move=True)
    node.insert_child(wrapper, move=True)
    return wrapper


def rename(tree: LexborHTMLParser, node: LexborNode, tag: str) -> LexborNode:
    """Its class and id stay, because a user's selector may name them."""
    new = wrap_content(tree, node, tag)
    for name in ("class", "id"):
        if given := value(node, name):
            new.attrs[name] = given
    replace(node, new)
    return new


def reveal(node: LexborNode) -> None:
    for name in ("hidden", "aria-hidden", "inert", "style"):
        if name in node.attrs:
            del node.attrs[name]
    if classes := value(node, "class"):
        node.attrs["class"] = _HIDING_CLASS.sub("", classes)
