"""Where a link leads, and where an image really is."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress

import ada_url
from selectolax.lexbor import LexborNode

from crawltune.parse.extract.main.markup.edits import ancestors, sibling, value

_SCHEMES = ("http:", "https:", "mailto:", "tel:", "ftp:")
_LAZY = ("data-src", "data-lazy-src", "data-original", "data-lazy", "data-lazyload", "data-original-src", "data-echo")
_LAZY_SETS = ("data-srcset", "data-lazy-srcset")
_STAND_IN = re.compile(
    r"(?:^|/)(?:(?:blank|spacer|pixel|transparent|clear|empty|gr[ae]y|loading|loader|spinner|1x1)\.(?:gif|png|svg)"
    r"|[\w-]*(?:placeholder|lazy)[\w-]*\.(?:gif|png|svg)|placeholder\.\w+)(?:\?|$)",
    re.IGNORECASE,
)
_CANDIDATE = re.compile(r"[\s,]*+(\S*[^\s,])(?:,|\s+([\d.]+)[wx]|\s*)")
_BREAKING = str.maketrans({" ": "%20", "<": "%3C", ">": "%3E", "\\": "%5C", "|": "%7C", "`": "%60"})


def absolute(given: str, base: str) -> str:
    """Fit to stand in Markdown's brackets. Empty for an address that could run code, or is a whole image."""
    with suppress(ValueError):
        if given.strip() and (url := ada_url.join_url(base, given)).startswith(_SCHEMES):
            url = re.sub(r"&(?=#?\w+;)", "&amp;", url.translate(_BREAKING))
            return re.sub(r"[()]", r"\\\g<0>", url) if re.search("[()]", re.sub(r"\([^()]*\)", "", url)) else url
    return ""


def _largest(candidates: str) -> str:
    found = _CANDIDATE.findall(candidates)
    return max(found, key=lambda each: (len(each[1].partition(".")[0]), each[1]))[0] if found else ""


def _sources(image: LexborNode) -> Iterator[str]:
    yield from (value(image, name) for name in _LAZY)
    yield from (_largest(value(image, name)) for name in _LAZY_SETS)
    if not _STAND_IN.search(source := value(image, "src")) and not (
        value(image, "width") in ("0", "1") and value(image, "height") in ("0", "1")
    ):
        yield source
    yield _largest(value(image, "srcset"))
    for picture in (above for above in ancestors(image, 1) if above.tag == "picture"):
        yield from (_largest(value(each, name)) for each in picture.css("source") for name in (*_LAZY_SETS, "srcset"))


def _own_address(image: LexborNode, base: str) -> str:
    return next(filter(None, (absolute(source, base) for source in _sources(image) if source)), "")


def image_address(image: LexborNode, base: str) -> str:
    """Empty for a stand-in, and for the copy in `noscript` of an image that has an address itself."""
    for holder in (above for above in ancestors(image, 2) if above.tag == "noscript"):
        twins = (node.css_first("img") for side in ("prev", "next") if (node := sibling(holder, side)))
        if any(twin and value(twin, "alt") == value(image, "alt") and _own_address(twin, base) for twin in twins):
            return ""
    return _own_address(image, base)
