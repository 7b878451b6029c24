"""What an element's tag, role, classes and id say about its part in the page."""

from __future__ import annotations

import re
from collections.abc import Mapping
from enum import IntEnum
from functools import lru_cache
from operator import add


class Part(IntEnum):
    """Of two that an element's names suggest, the higher counts."""

    UNKNOWN = 0
    CONTENT = 1  # named as if it held the content, as wrappers of all sizes are
    BODY = 2  # named like the text of an article
    MAIN = 3  # declared to be the content
    COMMENTS = 4
    LIKE_FRAME = 5  # a name suggests a menu, a side bar or a banner; but `ad-free` may wrap the article
    FRAME = 6


HEADINGS = frozenset(("h1", "h2", "h3", "h4", "h5", "h6"))
_BY_TAG = {"main": Part.MAIN, "article": Part.CONTENT, "header": Part.LIKE_FRAME}
_BY_TAG |= dict.fromkeys(("nav", "aside", "footer", "dialog"), Part.FRAME)
_FRAME_ROLES = "navigation complementary contentinfo search dialog alertdialog menu menubar"
_BY_ROLE = {"main": Part.MAIN, "banner": Part.LIKE_FRAME, "note": Part.UNKNOWN}
_BY_ROLE |= dict.fromkeys(_FRAME_ROLES.split(), Part.FRAME)

_BY_NAME = dict.fromkeys(("main", "content", "maincontent", "pagecontent", "doccontent"), Part.CONTENT)
_BY_NAME |= dict.fromkeys(("header", "banner", "side", "secondary"), Part.LIKE_FRAME)
_BY_NAME |= dict.fromkeys(("footer", "sitefooter", "pagefooter", "sidebar", "nav", "menu", "ad", "ads"), Part.FRAME)
# Each pattern is held against the words of a name, and against two neighbours written as one.
_BY_WORD = {
    Part.FRAME: r"onetrust.*|cybot.*|cookie(?:banner|consent|law)",
    Part.LIKE_FRAME: (
        r"(?:top|main|sub|site|mega|side)?(?:nav|menu)|navheader|navigation|aside|rail|foot|share|social|ads?|promo"
        r"|sponsor(?:ed)?|modal|drawer|signup|login|pager|toolbar|topbar|popular|trending|tags|byline|bio|skip|gdpr"
        r"|author(?:box|info|card)|(?:site|global|main)header|noprint|copyright|disclaimer|ticker|recentlyviewed"
        r"|announcement|popover|tooltip|caption|credit|dropdown|filters?|facets?|sidebar|widgetarea"
    ),
    Part.COMMENTS: r"comments?|commentlist|disqus|respond|reviews|jdgm|yotpo",
    Part.BODY: r"(?:article|entry|post|story|blog|news)(?:body|content|text)|markdown",
}
_PATTERN = re.compile("|".join(f"(?P<{part.name}>{pattern})" for part, pattern in _BY_WORD.items()))
# These tell even within a word.
_FRAME_STEMS = re.compile(
    r"sidebar|breadcrumb|footer|navbar|newsletter|cookie|consent|advert|related|popup|sharing|subscri|pagination"
    r"|recommend|upsell|crosssell|masthead|outbrain|taboola"
)
# These say what an element has, how it is filed or how it looks, and not what it is: `has-sidebar`, `tag-cookies`.
_BESIDE_THE_POINT = frozenset(("has", "with", "no", "not", "without", "tag", "category", "is", "card", "panel"))
_UTILITY = re.compile(r"[:\[]")  # `md:nav`
_WORD = re.compile(r"[A-Z]*[a-z]+|[A-Z]+")
_UNSEEN = re.compile(r"sr-only|screen-reader|visually-?hidden|headerlink|mw-editsection|hash-link|mw-jump-link")
_SKIP_LINK = re.compile(r"\s*(?:skip|jump) to (?:\w+ ){0,2}(?:content|navigation|search|menu|footer)\s*", re.IGNORECASE)
_NOTE = re.compile(r"admonition|callout|\b(?:note|tip|warning|caution)\b")
# A price in one of these is that of something else.
_OTHER_GOODS = re.compile(
    r"relat|recom|upsell|cross|recent|side|advert|\bads?\b|trend|sponsor|modal|popup|drawer|filter|facet|nav"
)
_BUYING = re.compile(r"price|buy|order|product")
PRICE = re.compile(
    r"[$€£¥₹]\s?\d|\d\s?(?:[$€£¥₹]|(?:USD|EUR|GBP|CHF|CZK|PLN|kr|zł)\b)|\b(?:USD|EUR|GBP|CHF|[Pp]rice:?) \d"
)
# By the names of schema.org.
STOCK = {
    "InStock": re.compile(r"in stock|only \d+ left|auf lager|en stock|op voorraad", re.IGNORECASE),
    "OutOfStock": re.compile(r"out of stock|sold out|ausverkauft|épuisé|agotado|esaurito|uitverkocht", re.IGNORECASE),
}
_NOT_SHOWN = re.compile(r"(?<![\w-])display\s*:\s*none", re.IGNORECASE)
_PANEL = re.compile(r"(?<![a-z])tabs?(?![a-z])|tab(?:bed|pane|content)|accordion|collaps|faq|answer|spoiler|expand")
_INSET = re.compile(rf"{_NOTE.pattern}|footnote|tabpane|tabbed|tab-?content|highlight|code-?block")
# The box in which a wiki or a maker of manuals puts what the author wrote: MediaWiki, Sphinx, MkDocs,
# Docusaurus, VitePress, Starlight, GitHub, DocBook and Antora.
# fmt: off
_DOCUMENTS = frozenset((
    "mw-parser-output", "bodywrapper", "rst-content", "bd-article", "furo-main-content", "md-content__inner",
    "theme-doc-markdown", "vp-doc", "sl-markdown-content", "markdown-body", "sect1", "refentry", "chapter", "appendix",
    "doc",
))
# fmt: on
# Their ids are made from their words, so that `#sharing-state` says nothing.
_NAMED_BY_TEXT = HEADINGS | {"section", "dt"}


@lru_cache(8192)
def is_unseen(classes: str) -> bool:
    return bool(_UNSEEN.search(classes.lower()))


def is_skip_link(classes: str | None, text: str) -> bool:
    """Of a link to a place in its own page."""
    return "skip" in (classes or "").lower() or bool(_SKIP_LINK.fullmatch(text))


def is_hidden(attributes: Mapping[str, str | None]) -> bool:
    if "hidden" in attributes and attributes["hidden"] != "until-found":
        return True
    return bool((style := attributes.get("style")) and _NOT_SHOWN.search(style))


def is_panel(attributes: Mapping[str, str | None]) -> bool:
    """Of tabs or an accordion, which a reader can open."""
    names = f"{attributes.get('class') or ''} {attributes.get('id') or ''}".lower()
    return attributes.get("role") in ("tabpanel", "region") or bool(_PANEL.search(names))


@lru_cache(8192)
def is_inset(names: str) -> bool:
    """A note, a footnote, a tab or a listing."""
    return bool(_INSET.search(names.lower()))


def is_document(names: str) -> bool:
    return not _DOCUMENTS.isdisjoint(names.split())


def words_of(names: str) -> list[str]:
    return " ".join(_WORD.findall(names)).lower().split()


@lru_cache(16_384)
def _of_word(word: str) -> Part:
    if found := _PATTERN.fullmatch(word):
        return Part[found.lastgroup or ""]
    return Part.LIKE_FRAME if _FRAME_STEMS.search(word) else Part.UNKNOWN


@lru_cache(16_384)
def _named(name: str) -> Part:
    words = words_of(name)
    pairs = map(add, words, words[1:])
    if not (part := _BY_NAME.get("".join(words)) or max(map(_of_word, (*words, *pairs)), default=Part.UNKNOWN)):
        return part
    is_made_up = sum(len(word) < 3 for word in words) > 2  # by a build tool, so that a word in it is chance
    return (
        part
        if not is_made_up and _BESIDE_THE_POINT.isdisjoint(words[:-1]) and not _UTILITY.search(name)
        else Part.UNKNOWN
    )


def may_hold_price(tag: str, names: str) -> bool:
    """For an element within the content that looks like a frame: `price--promo`, `plan popular`, `menu-item`."""
    names = names.lower()
    return not _OTHER_GOODS.search(names) and (tag not in ("aside", "nav", "dialog") or bool(_BUYING.search(names)))


def part_of(tag: str, classes: str | None, name: str | None, role: str | None) -> Part:
    if tag == "body":
        return Part.UNKNOWN
    if role in _BY_ROLE:
        return _BY_ROLE[role]
    if tag == "main":
        return Part.MAIN
    if classes and ("footnote" in classes or (tag == "aside" and _NOTE.search(classes))):
        return Part.UNKNOWN
    if classes and is_unseen(classes):
        return Part.LIKE_FRAME if tag == "h1" else Part.FRAME
    names = (classes or "")[:500].split()
    if name and not (tag in _NAMED_BY_TEXT or "section" in names or name.isupper() or name.count("-") > 2):
        names.append(name[:100])
    return max((_BY_TAG.get(tag, Part.UNKNOWN), *map(_named, names)))
