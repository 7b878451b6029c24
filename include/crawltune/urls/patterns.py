"""The patterns by which a site makes URLs without end: a query, a token, a date, or ever deeper folders."""

from __future__ import annotations

import re
from collections.abc import Iterable
from urllib.parse import unquote

MONTHS = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    "|nov(?:ember)?|dec(?:ember)?"
)
_YEAR = r"(?<!\d)[12]\d{3}"
_DATE = re.compile(
    rf"(?i){_YEAR}[-/_.](?:w?\d\d?(?!\d)|(?:{MONTHS})\b)|(?:(?<!\d)\d\d?|\b(?:{MONTHS}))[-/_.]{_YEAR}(?!\d)"
    rf"|{_YEAR}[01]\d(?:[0-3]\d)?(?!\d)|(?:year|month|week|day|date)=\d"
)
_PART_OF_DATE = re.compile(rf"(?i)\d|^(?:{MONTHS})$")
# A token, or a list of choices.
_MADE_UP = re.compile(r"(?<![A-Za-z0-9])(?=[A-Za-z]*+\d)[A-Za-z0-9]{8}|(?:[a-z][A-Z]++[a-z]?[A-Z].*){2}|[=,+;]")
_WORD = re.compile(r"[^\W_]+")


def _address(url: str) -> str:
    return url[url.index("/", 8) :]


def is_dated(url: str) -> bool:
    return bool(_DATE.search(_address(url)))


def is_generated(url: str) -> bool:
    """Whether a program may have put it together."""
    return "?" in url or bool(_MADE_UP.search(_address(url))) or is_dated(url)


def leads_further(url: str, links: Iterable[str]) -> bool:
    """Whether a page links to its own URL with a query or, below the root, to a longer one that is made from it."""
    depth = url.count("/")
    if depth == 3:
        return any(link.startswith(f"{url}?") for link in links)
    folder = url[: url.rindex("/") + 1]
    top = "/".join(url.split("/", 4)[:4]) + "/"
    name = "/" + url.rstrip("/").rpartition("/")[2]
    longer = (f"{url}?", f"{url}-", f"{url}_")
    return any(
        link.startswith(longer) or (link.count("/") > depth and (link.startswith(folder) or name in link))
        for link in links
        if link.startswith(top)
    )


def patterns_of(url: str) -> list[str]:
    """A URL with a query has one for its path, and one for each parameter, since that may go with any path."""
    address = _address(url)
    origin = url[: -len(address)]
    path, _, query = address.partition("?")
    segments = path.split("/")[1:]
    if not is_generated(url):
        return [f"{origin}/{segments[0]}/*"] if len(segments) > 1 else []
    dated = is_dated(url)
    shape = []
    for segment in segments:
        is_date = dated and _PART_OF_DATE.search(segment)
        is_made_up = _MADE_UP.search(segment)
        shape.append("*" if is_date or is_made_up else segment)
        if is_made_up:
            break
    names = sorted({part.partition("=")[0] for part in query.split("&") if "=" in part})
    return [f"{origin}/{'/'.join(shape)}{'?*' if query else ''}", *(f"{origin}/*?{name}=*" for name in names)]


def words_of(url: str) -> list[str]:
    """Those that its page may echo."""
    return _WORD.findall(unquote(_address(url)).lower())


def choices_of(url: str) -> set[str]:
    """What it is put together from: the words of its path, and each parameter with its value."""
    path, _, query = _address(url).partition("?")
    return {*_WORD.findall(path), *query.split("&")} - {""}
