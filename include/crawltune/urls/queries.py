"""The built-in rules for a normalised URL's parameters: those that name no other page go, and the rest is sorted."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from crawltune.urls.normalize import host_of

_SESSION_NAMES = r"(?:phpsessid|jsessionid|aspsessionid[a-z]*|cfid|cftoken|oscsid|zenid)"
_PATH_SESSION = re.compile(rf";(?:{_SESSION_NAMES}|session_?id)=[^/;]*", re.IGNORECASE)
_SESSION = re.compile(rf"{_SESSION_NAMES}=.*", re.IGNORECASE)
# `sid` often names a story, and `session_id` a talk. With a value like these, it surely does.
_TALK = (
    r"(?:\d{1,9}|[a-z]\d{1,3}|[g-z][a-z]{1,3}\d{1,4}|(?=.{,30}$)[a-z]+(?:[-_][a-z\d]{1,12})+|(?![a-f]+$)[a-z]{1,15})$"
)
_UNCLEAR = re.compile(rf"sid=[0-9a-z]{{26,}}|session_?id=(?!{_TALK}).*", re.IGNORECASE)
_MENTIONED = re.compile(r"[?&](?:[sS][iI][dD]|(?i:session_?id))=")
_PAGING = re.compile(r"(?:page|start|offset)=\d*", re.IGNORECASE)
_MANY_PAGES = 5  # a story's id is on a few links too: to read, to print, to comment
_TRACKING = re.compile(
    r"(?:utm_\w+|[gd]clid|gclsrc|[gw]braid|gad_(?:source|campaignid)|srsltid|_g[al]|fbclid|msclkid|yclid|ysclid|ttclid"
    r"|twclid|li_fat_id|igshid|mc_[ce]id|mkt_tok|_hs(?:enc|mi)|__hs(?:tc|sc|fp)|hsctatracking|vero_(?:id|conv)"
    r"|(?:pk|mtm)_(?:campaign|source|medium|kwd|keyword|content|cid)|oly_(?:anon|enc)_id|s_kwcid)(?:=.*)?",
    re.IGNORECASE,
)
_SIGNED = re.compile(r"(?:^|[&_-])(?:sig|signature|hmac|hash|token)=", re.IGNORECASE)


def _without(url: str, unwanted: re.Pattern[str]) -> str:
    path, _, query = url.partition("?")
    kept = "&".join(part for part in query.split("&") if not unwanted.fullmatch(part))
    return path + ("?" + kept if kept else "")


def without_session_ids(url: str) -> str:
    if "=" not in url:
        return url
    path, mark, query = _without(url, _SESSION).partition("?")
    return _PATH_SESSION.sub("", path) + mark + query


def without_unclear_ids(url: str) -> str:
    """Those that may be a visitor's, or may name a page."""
    return _without(url, _UNCLEAR) if "?" in url else url


def _unclear_ids(url: str) -> frozenset[str]:
    return frozenset(filter(_UNCLEAR.fullmatch, url.partition("#")[0].partition("?")[2].split("&")))


def _other_queries(urls: Iterable[str]) -> int:
    """How many pages the other parameters tell apart. If they tell none, it is the id that names the page."""
    return len({_without(url, _PAGING).partition("?")[2] for url in urls})


def without_visitor_ids(page: str, links: Sequence[tuple[str, str]]) -> Sequence[tuple[str, str]]:
    """A page's links and anchors. A site gives a visitor's id to links of all sorts, and tells no two apart by it."""
    if not _MENTIONED.search("".join([href for href, _ in links])):
        return links
    marked = [(href.partition("#")[0], anchor, ids) for href, anchor in links if (ids := _unclear_ids(href))]
    values, anchors = defaultdict[str, set[frozenset[str]]](set), defaultdict[str, set[str]](set)
    for href, anchor, ids in marked:
        values[without_unclear_ids(href)].add(ids)
        anchors[without_unclear_ids(href)].add(anchor)
    if not marked or _unclear_ids(page) in {ids for *_, ids in marked}:
        return links
    if varying := [rest for rest, own in values.items() if len(own) > 1]:
        is_called_so = all(each.lower().startswith("session") for *_, ids in marked for each in ids)
        are_visitors = is_called_so and all(len(values[rest]) == 2 and len(anchors[rest]) == 1 for rest in varying)
    else:
        on_site = sum(":" not in href or host_of(page) in href for href, _ in links if href[:1] != "#")
        named = _other_queries(values)
        is_on_most = 2 * len(marked) >= on_site and (named > 1 or len(values) >= _MANY_PAGES)
        are_visitors = is_on_most or (named >= _MANY_PAGES and len({ids for *_, ids in marked}) == 1)
    return [(without_unclear_ids(href.partition("#")[0]), anchor) for href, anchor in links] if are_visitors else links


def without_tracking(url: str) -> str:
    return _without(url, _TRACKING) if "?" in url else url


def with_sorted_query(url: str) -> str:
    """Values of one name keep their order. So does a query that is signed, or is more than names and values."""
    path, _, query = url.partition("?")
    parts = query.split("&")
    if len(parts) < 2 or "?" in query or _SIGNED.search(query) or not all("=" in part for part in parts):
        return url
    return f"{path}?{'&'.join(sorted(parts, key=lambda part: part.partition('=')[0]))}"
