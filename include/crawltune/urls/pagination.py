"""The further pages of a listing, as their URLs show them."""

from __future__ import annotations

import re

_WORDS = "page|paged|pg|pagenum|page_number|seite|pagina|start|offset|skip"
# These two are also read by Arrow, whose engine is RE2.
PAGINATED = rf"(?i)^[^/]*//[^/]*/(?:.*[/?&_-])?(?:{_WORDS})[/=_-]?\d+(?:[/&.]|$)"
FOLDER = r"^https?://[^/]*(?P<folder>/[^/?]*/|)"
_NAMED = re.compile(rf"(?i)[/?&_-](?:{_WORDS})[/=_-]?\d+(?=[/&.]|$)")
_BARE = re.compile(r"(?:[?&]\w+=|[/_-]?)(\d{1,6})(?=/?$|\.\w+$)")
_FILLING = re.compile(r"index(?=\.\w+$)|\.\w{3,4}$|[/?&]")


def is_paginated(url: str) -> bool:
    return bool(_NAMED.search(url, url.index("/", 8)))


def _split(url: str, number: re.Pattern[str]) -> tuple[str, re.Match[str] | None]:
    """The URL without its page number, in a form that a listing's first page shares; and that number's place."""
    start = url.index("/", 8)
    found = number.search(url, start)
    address = url[start : found.start()] + url[found.end() :] if found else url[start:]
    return url[:start] + _FILLING.sub("", address), found


def continues(url: str, source: str) -> bool:
    """Whether it is a further page of the listing that `source` belongs to.

    A number without a word such as `page` is more often an item's, so that must be the very next one.
    """
    listing, named = _split(url, _NAMED)
    if named:
        return listing == _split(source, _NAMED)[0]
    listing, bare = _split(url, _BARE)
    if not bare:
        return False
    if int(bare[1]) == 2 and listing == _split(source, _NAMED)[0]:
        return True
    other, before = _split(source, _BARE)
    return listing == other and before is not None and int(bare[1]) == int(before[1]) + 1
