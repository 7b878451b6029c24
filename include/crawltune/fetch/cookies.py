"""One host's cookies (RFC 6265). None goes to another host, whatever its Domain says. No I/O."""

from __future__ import annotations

import json
import re
from http.cookiejar import http2time  # type: ignore[attr-defined]
from typing import NamedTuple

VISIT_SECONDS = 3600  # a host that was not asked for this long has forgotten its visitor
MAX_COOKIES, MAX_LENGTH = 50, 4096


def _path_of(url: str) -> str:
    return url[url.index("/", 8) :].partition("?")[0]


def _expiry(attributes: dict[str, str], now: float) -> float | None:
    if re.fullmatch(r"-?[0-9]{1,15}", attributes.get("max-age", "")):
        return now + int(attributes["max-age"])
    try:
        return float(http2time(attributes["expires"]))
    except (KeyError, TypeError, ValueError, OverflowError):
        return None


def merged(newer: str, older: str) -> str:
    """Two Cookie headers as one, with each name once."""
    if not older:
        return newer
    names = {pair.partition("=")[0] for pair in newer.split("; ")}
    return "; ".join(
        [*(pair for pair in re.split(r";\s*", older) if pair and pair.partition("=")[0] not in names), newer]
    )


class Cookie(NamedTuple):
    value: str
    secure: bool
    expires: float | None
    is_hidden: bool = True  # from scripts


class Cookies:
    def __init__(self, stored: str) -> None:
        self._jar = {(name, path): Cookie(*rest) for name, path, *rest in json.loads(stored)}

    def values(self, now: float) -> dict[str, str]:
        return {name: each.value for (name, _), each in self._jar.items() if each.expires is None or each.expires > now}

    def for_scripts(self) -> list[tuple[str, str, Cookie]]:
        """Each with its name and path."""
        return [(*key, cookie) for key, cookie in self._jar.items() if not cookie.is_hidden]

    def dump(self) -> str:
        return json.dumps([[*key, *rest] for key, rest in self._jar.items()])

    def take(self, url: str, set_cookie: str, now: float) -> None:
        pair, *parts = set_cookie.split(";")
        name, found, value = (each.strip() for each in pair.partition("="))
        if not (name and found and len(set_cookie) <= MAX_LENGTH and re.fullmatch(r"[ -~]*", pair)):
            return
        attributes = {key.strip().lower(): text.strip() for key, _, text in (part.partition("=") for part in parts)}
        path = attributes.get("path", "")
        if not path.startswith("/"):
            path = _path_of(url).rpartition("/")[0] or "/"
        self._jar.pop((name, path), None)
        expires = _expiry(attributes, now)
        if expires is None or expires > now:
            self._jar[name, path] = Cookie(value, "secure" in attributes, expires, "httponly" in attributes)
        if len(self._jar) > MAX_COOKIES:
            del self._jar[next(iter(self._jar))]

    def header(self, url: str, now: float) -> str:
        if not self._jar:
            return ""
        asked = _path_of(url)
        is_secure = url.startswith("https")
        return "; ".join(
            f"{name}={value}"
            for (name, path), (value, secure, expires, _) in sorted(
                self._jar.items(), key=lambda item: -len(item[0][1])
            )
            if asked == path or asked.startswith(path.removesuffix("/") + "/")
            if (is_secure or not secure) and (expires is None or expires > now)
        )
