"""Title, text and links of an HTML page."""

from __future__ import annotations

import re
from collections.abc import Mapping

import numpy as np
from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from crawltune.parse.blocks import MAX_DEPTH, TagNames, separate_blocks
from crawltune.parse.document import Document

MAX_TITLE = 1000
OTHER_LINKS = (("area", "href"), ("frame", "src"), ("iframe", "src"), ("embed", "src"), ("object", "data"))
_PAGING = frozenset(("next", "prev", "previous"))
_NOT_TEXT = ["script", "style", "template", "title", "iframe", "noembed", "noframes"]
_REFRESH = re.compile(r"""\s*+[\d.]++(?=[;,\s])[;,\s]*+(?:url\s*=\s*)?+(?:"([^"]*)|'([^']*)|(.+))""", re.IGNORECASE)


def is_feed(media_type: str) -> bool:
    return "rss+xml" in media_type.lower() or "atom+xml" in media_type.lower()


def refresh_target(value: str) -> str | None:
    match = _REFRESH.match(value)
    return match[match.lastindex or 0] if match else None


def whole_words(text: str) -> str:
    """Without soft hyphens and the other marks that only say where a line may break."""
    return text.replace("\xad", "").replace("\u200b", "").replace("\u2060", "").replace("\ufeff", "")


def squeeze(text: str) -> str:
    """Runs of white space and control characters as one space. On a page, NumPy takes half the time of a regex."""
    codes = np.frombuffer(whole_words(text).replace("\xa0", " ").encode(errors="replace"), np.uint8)
    visible = codes > ord(" ")
    kept = visible.copy()
    kept[1:] |= visible[:-1]
    return np.maximum(codes[kept], ord(" ")).tobytes().decode().strip()


def _in_drawing(node: LexborNode) -> bool:
    parent = node.parent
    while parent is not None and parent.tag not in ("head", "svg"):
        parent = parent.parent
    return parent is not None and parent.tag == "svg"


def _elements(tree: LexborHTMLParser, head: list[LexborNode], tag: str, count: int) -> list[LexborNode]:
    """A search of the whole tree is needed only if the head has fewer than `count`."""
    found = [node for node in head if node.tag == tag]
    return found if len(found) >= count else tree.tags(tag)


def _title(nodes: list[LexborNode]) -> str:
    for node in nodes:
        if not _in_drawing(node):
            # In a title a tag is plain text, so the tab that was put before it must go again.
            return squeeze(node.text().replace("\t<", "<"))[:MAX_TITLE]
    return ""


def _read_meta(nodes: list[LexborNode], content: Document) -> None:
    for node in nodes:
        attributes = node.attributes
        value = attributes.get("content") or ""
        if name := attributes.get("name"):
            content.robots.append((name.strip().lower(), value.lower()))
        elif (attributes.get("http-equiv") or "").strip().lower() == "refresh" and (href := refresh_target(value)):
            content.links.append((href, ""))


def add_relation(content: Document, attributes: Mapping[str, str | None]) -> None:
    """Takes a `link` element, or one item of a Link header."""
    relations = (attributes.get("rel") or "").lower().split()
    if not (href := attributes.get("href")):
        return
    if "canonical" in relations:
        content.canonical = content.canonical or href
    elif "alternate" in relations and is_feed(attributes.get("type") or ""):
        content.feeds.append(href)
    elif "alternate" in relations and attributes.get("hreflang"):
        content.translations.append(href)
    elif not _PAGING.isdisjoint(relations):
        content.links.append((href, ""))


def is_media(media_type: str | None) -> bool:
    return bool(media_type and re.match(r"\s*(?:video|audio|image)/|.*(?:flash|java)", media_type, re.IGNORECASE))


def _read_links(tree: LexborHTMLParser, content: Document, present: TagNames, obeys_nofollow: bool) -> None:
    named = set[str]()
    for node in tree.tags("a"):
        # Without a base, a bare fragment leads to the page itself. Manuals have hundreds.
        if (href := node.attrs.get("href")) is not None and (content.base or href[:1] != "#"):
            # They have as many links to parts of one other page, of which only the first anchor counts.
            page, mark, _ = href.partition("#")
            if mark and page in named and not obeys_nofollow:
                continue
            if (anchor := node.text()).strip():
                named.add(page if mark else page.rstrip())
            else:
                image = node.css_first("img[alt]")
                anchor = (image.attrs.get("alt") or "") if image else ""
            is_barred = obeys_nofollow and is_nofollow(node.attrs.get("rel"))
            (content.nofollow if is_barred else content.links).append((href, anchor))
    for tag, attribute in OTHER_LINKS:
        for node in tree.tags(tag) if tag in present else ():
            if (href := node.attrs.get(attribute)) and not is_media(node.attrs.get("type")):
                content.links.append((href, node.attrs.get("alt") or ""))


def plain_tree(utf8: bytes) -> LexborHTMLParser:
    """With its white space as it is. A page with few tags is quick however they nest."""
    source = separate_blocks(utf8, b"")[0] if utf8.count(b"<") > 5 * MAX_DEPTH else utf8
    return LexborHTMLParser(source, options=LexborDocumentOptions.WO_EVENTS)


def is_nofollow(relations: str | None) -> bool:
    return bool(relations and "nofollow" in relations.lower().replace(",", " ").split())


def parse_html(utf8: bytes, obeys_nofollow: bool = False) -> Document:
    source, present = separate_blocks(utf8)
    tree = LexborHTMLParser(source, options=LexborDocumentOptions.WO_EVENTS)
    head = list(tree.head.iter()) if tree.head else []
    content = Document(title=_title(_elements(tree, head, "title", "title" in present)))
    content.language = (tree.root.attrs.get("lang") or "").strip()[:35] or None if tree.root else None
    if "base" in present:
        content.base = next((node.attrs.get("href") for node in tree.tags("base") if "href" in node.attrs), None)
    # Each tag to strip costs a pass over the tree, which those that lie only in the head are spared.
    in_head = [node.tag for node in head]
    in_body = [tag for tag in _NOT_TEXT if present.count(tag) > 2 * in_head.count(tag)]
    tree.strip_tags([tag for tag in in_body if tag in _NOT_TEXT[:2]])  # before the links: anchors may hold scripts
    _read_links(tree, content, present, obeys_nofollow)
    head = list(tree.head.iter()) if tree.head else []  # anew, without the scripts
    _read_meta(_elements(tree, head, "meta", present.count("meta")), content)
    for node in _elements(tree, head, "link", present.count("link")):
        add_relation(content, node.attributes)
    tree.strip_tags([tag for tag in in_body if tag in _NOT_TEXT[2:]])
    content.text = squeeze(tree.body.text()) if tree.body else ""
    return content
