"""The built-in rules for a normalised URL's parameters: those that name no other page go, and the rest is sorted."""

from __future__ import annotations

import re

_SESSION_NAMES = r"(?:phpsessid|jsessionid|aspsessionid[a-z]*|cfid|cftoken|oscsid|zenid)"
_PATH_SESSION = re.compile(rf";(?:{_SESSION_NAMES}|session_?id)=[^/;]*", re.IGNORECASE)
# `sid` often names a story, and `session_id` a talk. So they count only with a value that looks like a visitor's.
_TALK = (
    r"(?:\d{1,9}|[a-z]\d{1,3}|[g-z][a-z]{1,3}\d{1,4}|(?=.{,30}$)[a-z]+(?:[-_][a-z\d]{1,12})+|(?![a-f]+$)[a-z]{1,15})$"
)
_SESSION = re.compile(rf"{_SESSION_NAMES}=.*|sid=[0-9a-z]{{26,}}|session_?id=(?!{_TALK}).*", re.IGNORECASE)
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


def without_tracking(url: str) -> str:
    return _without(url, _TRACKING) if "?" in url else url


def with_sorted_query(url: str) -> str:
    """Values of one name keep their order. So does a query that is signed, or is more than names and values."""
    path, _, query = url.partition("?")
    parts = query.split("&")
    if len(parts) < 2 or "?" in query or _SIGNED.search(query) or not all("=" in part for part in parts):
        return url
    return f"{path}?{'&'.join(sorted(parts, key=lambda part: part.partition('=')[0]))}"
