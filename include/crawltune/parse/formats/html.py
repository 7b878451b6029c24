"""Title, text and links of an HTML page."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import cast

import numpy as np
import turbohtml
from turbohtml import Element, Namespace

from crawltune.model.document import Document
from crawltune.parse.formats.blocks import for_text_and_links

MAX_TITLE = 1000
_SHORT = 300  # characters, for which NumPy would take longer to start than to work
OTHER_LINKS = (("area", "href"), ("frame", "src"), ("iframe", "src"), ("embed", "src"), ("object", "data"))
_FOR_BROWSERS = frozenset(("stylesheet", "preload", "modulepreload", "preconnect", "dns-prefetch", "icon"))
_PAGING = frozenset(("next", "prev", "previous"))
_NOT_TEXT = ("title", "iframe", "noembed", "noframes")
NEVER_READ = ("script", "style", "rt", "rp")  # the last two are ruby, which would cut the words that it stands above
_NOTED = (*dict(OTHER_LINKS), *_NOT_TEXT, *NEVER_READ, "a", "base", "link", "meta", "template")
_REFRESH = re.compile(r"""\s*+[\d.]++(?=[;,\s])[;,\s]*+(?:url\s*=\s*)?+(?:"([^"]*)|'([^']*)|(.+))""", re.IGNORECASE)


def is_feed(media_type: str) -> bool:
    return "rss+xml" in media_type.lower() or "atom+xml" in media_type.lower()


def refresh_target(value: str) -> str | None:
    match = _REFRESH.match(value)
    return match[match.lastindex or 0] if match else None


def whole_words(text: str) -> str:
    """Without soft hyphens and the other marks that only say where a line may break."""
    for mark in () if text.isascii() else "\xad\u200b\u2060\ufeff":
        if mark in text:  # far quicker than a replacement that finds nothing
            text = text.replace(mark, "")
    return text


def squeeze(text: str) -> str:
    """Runs of white space and control characters as one space. On a page, NumPy takes half the time of a regex."""
    text = whole_words(text)
    if len(text) < _SHORT and text.isprintable():
        return " ".join(text.split())
    utf8 = (text.replace("\xa0", " ") if "\xa0" in text else text).encode(errors="replace")
    codes = np.frombuffer(utf8, np.uint8)
    visible = codes > ord(" ")
    kept = visible.copy()
    kept[1:] |= visible[:-1]
    codes = codes[kept]
    return str(np.maximum(codes, np.full_like(codes, ord(" "))).data, "utf-8").strip()


def _title(nodes: list[Element]) -> str:
    text = next((node.text for node in nodes if node.namespace is Namespace.HTML), "")
    # In a title a tag is plain text, so the tab that was put before it must go again.
    return squeeze(text.replace("\t<", "<"))[:MAX_TITLE]


def _read_meta(nodes: list[Element], content: Document) -> None:
    for node in nodes:
        if name := node.attr("name"):
            content.robots.append((name.strip().lower(), (node.attr("content") or "").lower()))
        elif (node.attr("http-equiv") or "").strip().lower() == "refresh" and (
            href := refresh_target(node.attr("content") or "")
        ):
            content.links.append((href, ""))


def add_relation(content: Document, attribute: Callable[[str], str | None]) -> None:
    """Takes a `link` element, or one item of a Link header."""
    relations = (attribute("rel") or "").lower().split()
    if not (href := attribute("href")):
        return
    if "canonical" in relations:
        content.canonical = content.canonical or href
    elif "alternate" in relations and is_feed(attribute("type") or ""):
        content.feeds.append(href)
    elif "alternate" in relations and attribute("hreflang"):
        content.translations.append(href)
    elif not _PAGING.isdisjoint(relations):
        content.links.append((href, ""))


def is_media(media_type: str | None) -> bool:
    return bool(media_type and re.match(r"\s*(?:video|audio|image)/|.*(?:flash|java)", media_type, re.IGNORECASE))


def is_nofollow(relations: str | None) -> bool:
    return bool(relations and "nofollow" in relations.lower().replace(",", " ").split())


def _read_anchors(nodes: list[Element], content: Document, obeys_nofollow: bool) -> None:
    named = set[str]()
    for node in nodes:
        # Only the first anchor of a target counts.
        if (href := node.attr("href")) is None or href in named:
            continue
        page = href
        if "#" in href:
            page = href.partition("#")[0]
            # Without a base, a bare fragment leads to the page itself. Manuals have hundreds.
            if page in named or not (page or content.base):
                continue
        anchor = node.text
        if not anchor or anchor.isspace():
            image = node.select_one("img[alt]")
            anchor = (image.attr("alt") or "") if image else ""
        elif not (obeys_nofollow or page[-1:].isspace()):  # white space counts before a fragment, but not at the end
            named.add(page)
        is_barred = obeys_nofollow and is_nofollow(node.attr("rel"))
        (content.nofollow if is_barred else content.links).append((href, anchor))


def _by_tag(tree: turbohtml.Document) -> dict[str, list[Element]]:
    """The elements that matter, from one pass over the tree. What a template holds is not part of the page."""
    found: dict[str, list[Element]] = defaultdict(list)
    for node in tree.iter_elements(_NOTED):
        found[node.tag].append(node)
    return _by_tag(tree.remove("template")) if "template" in found else found


def _empty(found: dict[str, list[Element]], tags: Iterable[str]) -> None:
    for tag in tags:
        for node in found.get(tag, ()):
            node.clear()


def parse_html(utf8: bytes, obeys_nofollow: bool = False) -> Document:
    # The parser is slower on a page with carriage returns. Here, two line breaks do what one does.
    source = cast(bytes, for_text_and_links(utf8.replace(b"\r", b"\n")))  # the parser takes any buffer
    tree = turbohtml.parse(source, encoding="utf-8", positions=False, allow_declarative_shadow_roots=False)
    found = _by_tag(tree)
    content = Document(title=_title(found["title"]), markup=utf8)
    content.language = (tree.root.attr("lang") or "").strip()[:35] or None if tree.root else None
    content.base = next((href for node in found["base"] if (href := node.attr("href")) is not None), None)
    _empty(found, NEVER_READ)
    _read_anchors(found["a"], content, obeys_nofollow)
    _empty(found, _NOT_TEXT)  # only now: an icon's title may be all that its link says
    for tag, attribute in OTHER_LINKS:
        for node in found.get(tag, ()):
            if (href := node.attr(attribute)) and not is_media(node.attr("type")):
                content.links.append((href, node.attr("alt") or ""))
    _read_meta(found["meta"], content)
    for node in found["link"]:
        if node.attr("rel") not in _FOR_BROWSERS:
            add_relation(content, node.attr)
    content.text = squeeze(tree.text)
    return content
