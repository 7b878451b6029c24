"""Reads a Set-Cookie header as RFC 6265 does. `http.cookiejar` follows older rules for dates and for Domain."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from crawltune.urls.domains import domain_of
from crawltune.urls.normalize import host_of

MAX_LENGTH = 4096
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DELIMITERS = re.compile(r"[\t -/;-@\[-`{-~]+")
# Section 5.1.1: a token is the first of these that it fits, and that is still missing.
_DATE_PARTS = {
    "time": re.compile(r"(\d\d?):(\d\d?):(\d\d?)(?!\d)", re.ASCII),
    "day": re.compile(r"\d\d?(?!\d)", re.ASCII),
    "month": re.compile("|".join(_MONTHS)),
    "year": re.compile(r"\d{2,4}(?!\d)", re.ASCII),
}


class Cookie(NamedTuple):
    """It is stored as a list. Earlier releases stored the first five or six fields."""

    name: str
    path: str
    value: str
    secure: bool
    expires: float | None
    is_hidden: bool = True  # from scripts
    domain: str = ""  # empty if it is for its host alone
    time: float = 0.0  # when it was set
    setter: str = ""  # the host that did

    def is_live(self, now: float) -> bool:
        return self.expires is None or self.expires > now


def _date(text: str) -> float | None:
    found: dict[str, re.Match[str]] = {}
    for token in _DELIMITERS.split(text.lower()):
        for part, pattern in _DATE_PARTS.items():
            if part not in found and (match := pattern.match(token)):
                found[part] = match
                break
    with suppress(KeyError, ValueError):
        year = int(found["year"][0])
        year += 2000 if year < 70 else 1900 if year < 100 else 0
        hour, minute, second = map(int, found["time"].groups())
        month = _MONTHS.index(found["month"][0]) + 1
        date = datetime(year, month, int(found["day"][0]), hour, minute, second, tzinfo=UTC)
        return date.timestamp() if year > 1600 else None
    return None


def _expiry(attributes: list[tuple[str, str]], now: float) -> float | None:
    """Max-Age goes before Expires, and the last valid one of each counts."""
    ages = [text for key, text in attributes if key == "max-age" and re.fullmatch(r"-?[0-9]+", text)]
    if ages:
        return now + max(-1, min(int(ages[-1]), 1 << 40))
    dates = (_date(text) for key, text in reversed(attributes) if key == "expires")
    return next((date for date in dates if date is not None), None)


def _domain(named: str, host: str) -> str | None:
    """None if the host may not speak for it: it is another site's, or a public suffix such as co.uk."""
    if not named:
        return ""
    site = domain_of(host)
    if named == host:
        is_leaf = site == host and domain_of(f"x.{host}") != host  # an address, or itself a public suffix
        return "" if is_leaf else named
    return named if host.endswith(f".{named}") and f".{named}".endswith(f".{site}") else None


def read_cookie(header: str, url: str, now: float) -> Cookie | None:
    """None if it is to be ignored. One that has expired deletes its namesake."""
    pair, *parts = header.split(";")
    name, found, value = (each.strip() for each in pair.partition("="))
    if not (name and found and len(header) <= MAX_LENGTH and re.fullmatch(r"[ -~]*", name + value)):
        return None
    attributes = [(key.strip().lower(), text.strip()) for key, _, text in (part.partition("=") for part in parts)]
    last = {key: text for key, text in attributes if text or key != "domain"}
    host = host_of(url)
    if (domain := _domain(last.get("domain", "").lower().removeprefix("."), host)) is None:
        return None
    if not (path := last.get("path", "")).startswith("/"):
        path = url[url.index("/", 8) :].partition("?")[0].rpartition("/")[0] or "/"
    return Cookie(name, path, value, "secure" in last, _expiry(attributes, now), "httponly" in last, domain, now, host)
