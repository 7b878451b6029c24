"""What an element's tag, role, classes and id say about its part in the page."""

from __future__ import annotations

import re
from enum import IntEnum
from functools import lru_cache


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

_BY_WORDS = {
    Part.FRAME: r"^(?:(?:site |page )?footer|side ?bar|nav|menu|ads?)$|onetrust|cybot|cookie ?(?:banner|consent|law)",
    Part.LIKE_FRAME: (
        r"sidebar|breadcrumb|footer|navbar|newsletter|cookie|consent|advert|related|popup|sharing|subscri|pagination"
        r"|recommend|upsell|crosssell|masthead|outbrain|taboola|^(?:header|banner|side)$"
        r"|\b(?:(?:top|main|sub|site|mega|side)?(?:nav|menu)|navheader|navigation|side bar|aside|rail|foot|share|social"
        r"|ads?|promo|sponsor(?:ed)?|modal|drawer|signup|login|pager|toolbar|topbar|popular|trending|tags|byline"
        r"|bio|author (?:box|info|card)|(?:site|global|main) header|skip|gdpr|noprint|copyright|disclaimer|ticker"
        r"|recently viewed|announcement|popover|tooltip|caption|credit|dropdown|filters?|facets?)\b"
    ),
    Part.COMMENTS: r"\b(?:comments?|commentlist|disqus|respond|reviews|jdgm|yotpo)\b",
    Part.BODY: r"\b(?:article|entry|post|story|blog|news) ?(?:body|content|text)\b|\bmarkdown\b",
    Part.CONTENT: r"^(?:main|(?:main |page |doc ?)?content)$",
}
_PATTERNS = [(re.compile(pattern), part) for part, pattern in _BY_WORDS.items()]
# These say what an element has, how it is filed or how it looks, and not what it is: `has-sidebar`, `tag-cookies`.
_BESIDE_THE_POINT = re.compile(r"(?:\b|_)(?:has|with|no|not|without|tag|category|is)[-_]|[:\[]")
_WORD_BREAK = re.compile(r"[-_\d]+|(?<=[a-z])(?=[A-Z])")
_UNSEEN = re.compile(r"sr-only|screen-reader|visually-?hidden|headerlink|mw-editsection|hash-link", re.IGNORECASE)
_NOT_SHOWN = re.compile(r"display\s*:\s*none")
# Their ids are made from their words, so that `#sharing-state` says nothing.
_NAMED_BY_TEXT = HEADINGS | {"section", "dt"}


@lru_cache(8192)
def is_unseen(classes: str) -> bool:
    return bool(_UNSEEN.search(classes))


@lru_cache(16_384)
def _named(name: str) -> Part:
    words = "" if _BESIDE_THE_POINT.search(name) else _WORD_BREAK.sub(" ", name).lower()
    return next((part for pattern, part in _PATTERNS if pattern.search(words)), Part.UNKNOWN)


@lru_cache(8192)
def part_of(tag: str, classes: str | None, name: str | None, role: str | None, style: str | None) -> Part:
    if role in _BY_ROLE:
        return _BY_ROLE[role]
    if tag == "main":
        return Part.MAIN
    if classes and "footnote" in classes:
        return Part.UNKNOWN
    if (classes and is_unseen(classes)) or (style and _NOT_SHOWN.search(style)):
        return Part.LIKE_FRAME
    names = (classes or "")[:500].split()
    if name and not (tag in _NAMED_BY_TEXT or "section" in names or name.isupper() or name.count("-") > 2):
        names.append(name[:100])
    return max((_BY_TAG.get(tag, Part.UNKNOWN), *map(_named, names)))
