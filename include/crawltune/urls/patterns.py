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
_NAME = r"(?![a-f\d]++(?![A-Za-z]))[a-z]{4,}+\d{1,3}+[a-z]*+(?![A-Z\d])"  # with a version, as in `libasan8`
# A token, or a list of choices.
_MADE_UP = re.compile(
    rf"(?<![A-Za-z0-9])(?=[A-Za-z]*+\d)(?!{_NAME})[A-Za-z0-9]{{8}}|(?:[a-z][A-Z]++[a-z]?[A-Z].*){{2}}|[=,+;]"
)
_LAST_NUMBER = re.compile(r"/-?\d+/?$")
_COUNTED = re.compile(r"\d\d")
_NUMBER = re.compile(r"\d+")
_FILE = re.compile(r".+\.[A-Za-z]\w{2,3}")
_WORD = re.compile(r"[^\W_]+")


def _address(url: str) -> str:
    return url[url.index("/", 8) :]


def is_dated(url: str) -> bool:
    return bool(_DATE.search(_address(url)))


def is_generated(url: str) -> bool:
    """Whether a program may have put it together."""
    return "?" in url or bool(_MADE_UP.search(_address(url))) or is_dated(url)


def is_numbered(url: str) -> bool:
    """Whether it is plain but for a number at its end, as in `/page/7/`."""
    return bool(_LAST_NUMBER.search(url, 8)) and not is_generated(url)


def counts_on(url: str, links: Iterable[str]) -> bool:
    """Whether a page links to its own URL with another number at its end."""
    if not (number := _LAST_NUMBER.search(url, 8)):
        return False
    stem = url[: number.start()]
    return any(link.startswith(stem) and _LAST_NUMBER.fullmatch(link, len(stem)) for link in links)


def is_file_beside(url: str, link: str) -> bool:
    """Whether a link names a plain file in the page's own folder, and so leads no deeper."""
    folder = url[: url.partition("?")[0].rindex("/") + 1]
    name = link[len(folder) :]
    is_file = link.startswith(folder) and "." in name and "/" not in name
    return is_file and not ("?" in name or _MADE_UP.search(name) or _DATE.search(name))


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


def chain_of(url: str) -> str:
    """The pattern of the URLs that differ from it only in their numbers."""
    address = _address(url)
    return url[: -len(address)] + _NUMBER.sub("{n}", address)


def numbers_of(url: str) -> list[int]:
    return [int(each) for each in _NUMBER.findall(unquote(_address(url))) if len(each) < 10]


def cell_of(url: str) -> tuple[str, dict[str, str]] | None:
    """The table that it may belong to, and its place on each axis. Tokens, dates and lists of choices are no places."""
    path, _, query = _address(url).partition("?")
    parts = [part.partition("=")[::2] for part in query.split("&") if part]
    parts += [(f"/{n}", segment) for n, segment in enumerate(path.split("/"))]
    is_made_up = any(len(value) > 9 if value.isdecimal() else _MADE_UP.search(value) for _, value in parts)
    if is_made_up or is_dated(url) or len(cell := dict(parts)) < len(parts):
        return None
    return _NUMBER.sub("*", path), cell


def kinds_of(url: str) -> list[str]:
    """What may tell one kind of page from another, each as `place=word`: its folders, parameters and their values."""
    address = _address(url)
    origin = url[: -len(address)]
    path, _, query = address.partition("?")
    top, *deeper = path.split("/")[1:]
    parts = [("/", top), *(("/*/", segment) for segment in deeper)]  # filters come at any depth
    for name, _, value in (part.partition("=") for part in query.split("&")):
        parts += [("?", name), (f"?{name}", value)]
    return [
        f"{origin}{place}={word}"
        for place, word in parts
        if word and not _COUNTED.search(word) and not _MADE_UP.search(word)
    ]


def lasting_part(source: str, url: str, links: str) -> str:
    """Of an embedded file's address, without what a site adds for each request or visitor."""
    path, _, query = source.partition("?")
    *folders, name = path.split("/")
    kept = [each for each in folders if not (_MADE_UP.search(each) and (each in url or each in links))]
    values = (part.partition("=")[2] for part in query.split("&"))
    named = [each for each in values if _FILE.fullmatch(each) or (each.isdigit() and each in words_of(url))]
    return "/".join([*kept, name, *named])


def words_of(url: str) -> list[str]:
    """Those that its page may echo."""
    return _WORD.findall(unquote(_address(url)).lower())


def choices_of(url: str) -> set[str]:
    """What it is put together from: the words of its path, and each parameter with its value."""
    path, _, query = _address(url).partition("?")
    return {*_WORD.findall(path), *query.split("&")} - {""}
