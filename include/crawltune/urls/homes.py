"""The part of a host to which a seed's redirect opens it. On a shared site, that is one profile and not the site."""

from __future__ import annotations

import re

from crawltune.urls.domains import domain_of
from crawltune.urls.folders import place_of
from crawltune.urls.normalize import host_of

Homes = frozenset[str]  # each a place, perhaps with a query that its URLs must have

_PAGE = r"\.(?:[sx]?html?|php\d?|aspx?|jsp|cfm|cgi|do)"
_FRONT = re.compile(rf"(?i)/(?:index|default|home(?:page)?|main(?:_page)?|start|welcome|portal)(?:{_PAGE}|/)?$")
_LANGUAGE = re.compile(
    r"(?i)(?:/(?:ar|cs|da|de|el|en|es|fi|fr|he|hu|it|ja|ko|nb|nl|no|pl|pt|ro|ru|sv|tr|uk|us|zh)(?:[-_][a-z]{2,4})?){0,2}/?"
)
# Most queries of a front page say how to show it, or where the visitor came from. These say whose page it is.
_OWNER = re.compile(
    r"(?i)(?:u|uid|(?:user|profile|member|author|owner|account|blog|channel|group|team|shop|store|seller|artist)"
    r"[-_]?(?:id|name)?)=.+"
)
# No shared site gives these names to a user.
_SECTION = re.compile(
    rf"(?i)/(?:[^/]+{_PAGE}$|(?:about|api|articles?|blog|catalog(?:ue)?|docs?|documentation|faq|forums?|guides?|help|"
    r"manual|news|posts?|products?|reference|shop|support|tutorials?|wiki)(?:/|$))"
)


def whole_site(url: str) -> str:
    return place_of(url).partition("/")[0] + "/"


def home_of(url: str) -> str:
    site, _, rest = place_of(url).partition("/")
    path = _FRONT.sub("/", f"/{rest}")
    if _LANGUAGE.fullmatch(path):
        owner = "&".join(filter(_OWNER.fullmatch, url.partition("#")[0].partition("?")[2].split("&")))
        return f"{site}/?{owner}" if owner else f"{site}/"
    folder, _, name = path.rpartition("/")
    if not re.search(f"(?i){_PAGE}$", name):
        return f"{site}{path.rstrip('/')}/"
    return f"{site}{folder}/" if folder else f"{site}{path}/?{url.partition('?')[2]}"


def has_moved(seed: str, target: str) -> bool:
    """Whether a redirect shows a site's new name. The same path is not enough: a short link to a profile has it too."""
    if seed.split("/", 3)[3] != target.split("/", 3)[3] or "?" in home_of(target).rstrip("?"):
        return False
    old, new = (domain_of(host_of(url)) for url in (seed, target))
    is_namesake = old == new or (old.partition(".")[0] == new.partition(".")[0] and not old[0].isdigit())
    first, _, rest = (path := place_of(target).partition("/")[2]).partition("/")
    return is_namesake or bool(_SECTION.match(f"/{rest if _LANGUAGE.fullmatch(f'/{first}') else path}"))


def is_part(homes: str | None) -> bool:
    """For the homes of one host, as its row holds them."""
    return bool(homes and all(home.partition("/")[2] for home in homes.split()))


def lies_at(url: str, home: str) -> bool:
    place, _, query = home.partition("?")
    return f"{place_of(url)}/".startswith(place) and {*query.split("&")} <= {"", *url.partition("?")[2].split("&")}
