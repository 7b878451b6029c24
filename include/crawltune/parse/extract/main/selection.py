"""The user's own choice of content: `content.keep` and `content.drop`."""

from __future__ import annotations

from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from crawltune.errors import BadInputError

_CONTROLS = ("button", "textarea")  # whose text is otherwise not read


def _above(node: LexborNode) -> Iterator[LexborNode]:
    while (parent := node.parent) is not None:
        yield (node := parent)


def _outermost(tree: LexborHTMLParser, selector: str) -> list[LexborNode]:
    nodes = {node.mem_id: node for node in tree.css(selector)} if selector else {}
    return [node for node in nodes.values() if not any(each.mem_id in nodes for each in _above(node))]


def drop(tree: LexborHTMLParser, selector: str) -> int:
    """Takes what it matches out of the tree. Returns how many elements that were."""
    nodes = _outermost(tree, selector)
    for node in nodes:
        for each in list(tree.body.iter(include_text=True)) if node.tag in ("html", "body") and tree.body else [node]:
            each.decompose(recursive=False)
    return len(nodes)


def keep(tree: LexborHTMLParser, selector: str) -> int:
    """Leaves in the body only what it matches, if anything. Returns how many elements that are."""
    nodes = [node for node in _outermost(tree, selector) if all(each.tag != "head" for each in _above(node))]
    holders = {each.mem_id: each for node in nodes for each in _above(node) if each.is_element_node}
    staying = holders.keys() | {node.mem_id for node in nodes}
    for node in (*holders.values(), *nodes):
        for name in {"hidden", "aria-hidden"} & node.attributes.keys():  # the user has asked for it by name
            del node.attrs[name]
        if "none" in (node.attrs.get("style") or ""):
            del node.attrs["style"]
    for holder in (each for each in holders.values() if each.tag != "html"):
        for child in [each for each in holder.iter(include_text=True) if each.mem_id not in staying]:
            child.decompose(recursive=False)
    for node in nodes:
        if node.next is not None:
            node.insert_after(" ")
        if node.tag in _CONTROLS:
            node.unwrap()
    return len(nodes)


def check_selector(name: str, selector: str) -> None:
    try:
        _outermost(LexborHTMLParser("<p>"), selector)
    except SelectolaxError:
        raise BadInputError(f"The setting {name} is not a list of CSS selectors: {selector!r}.") from None
