"""The part of a host to which a seed's redirect opens it. On a shared site, that is one profile and not the site."""

from __future__ import annotations

import re

from crawltune.urls.folders import place_of

Homes = frozenset[str]  # each a place, perhaps with a query that its URLs must have

_PAGE = r"\.(?:[sx]?html?|php\d?|aspx?|jsp|cfm|cgi|do)"
_FRONT = re.compile(rf"(?i)/(?:index|default|home(?:page)?|main(?:_page)?|start|welcome|portal)(?:{_PAGE}|/)?$")
_LANGUAGE = re.compile(
    r"(?i)(?:/(?:ar|cs|da|de|el|en|es|fi|fr|he|hu|it|ja|ko|nb|nl|no|pl|pt|ro|ru|sv|tr|uk|us|zh)(?:[-_][a-z]{2,4})?){0,2}/?"
)


def whole_site(url: str) -> str:
    return place_of(url).partition("/")[0] + "/"


def home_of(url: str) -> str:
    site, _, rest = place_of(url).partition("/")
    path = _FRONT.sub("/", f"/{rest}")
    if _LANGUAGE.fullmatch(path):
        return f"{site}/"
    folder, _, name = path.rpartition("/")
    if not re.search(f"(?i){_PAGE}$", name):
        return f"{site}{path.rstrip('/')}/"
    return f"{site}{folder}/" if folder else f"{site}{path}/?{url.partition('?')[2]}"


def is_part(homes: str | None) -> bool:
    """For the homes of one host, as its row holds them."""
    return bool(homes and all(home.count("/") > 1 for home in homes.split()))


def lies_at(url: str, home: str) -> bool:
    place, _, query = home.partition("?")
    return f"{place_of(url)}/".startswith(place) and {*query.split("&")} <= {"", *url.partition("?")[2].split("&")}
