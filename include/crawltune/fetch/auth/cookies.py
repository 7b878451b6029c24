"""The cookies of a host, and those that the hosts of a domain share (RFC 6265). No I/O."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from crawltune.fetch.auth.set_cookie import Cookie, read_cookie

if TYPE_CHECKING:
    from crawltune.fetch.auth.jar import Jar

MAX_COOKIES = 50  # of a host, and of a domain

_Named = dict[tuple[str, str], Cookie]  # by name and path, the oldest first


def merged(newer: str, older: str) -> str:
    """Two Cookie headers as one, in which the newer's names replace the older's."""
    if not (older and newer):
        return newer or older
    names = {pair.partition("=")[0] for pair in newer.split("; ")}
    return "; ".join(
        [*(pair for pair in re.split(r";\s*", older) if pair and pair.partition("=")[0] not in names), newer]
    )


def stored_cookies(stored: str) -> list[Cookie]:
    return [] if stored == "[]" else [Cookie(*fields) for fields in json.loads(stored)]


def _put(cookies: _Named, cookie: Cookie) -> None:
    cookies[cookie.name, cookie.path] = cookie
    if len(cookies) > MAX_COOKIES:
        del cookies[min(cookies, key=lambda key: (cookies[key].is_live(cookie.time), cookies[key].time))]


class DomainCookies:
    """Those with a Domain. Every host stores a copy, so the newest counts, and a deleted one stays as expired."""

    def __init__(self) -> None:
        self._by_domain: dict[str, _Named] = {}

    def add(self, cookies: Iterable[Cookie]) -> None:
        for cookie in (each for each in cookies if each.domain):
            known = self._by_domain.setdefault(cookie.domain, {})
            if known.get((cookie.name, cookie.path), cookie).time <= cookie.time:
                _put(known, cookie)

    def of(self, host: str) -> list[Cookie]:
        found: list[Cookie] = []
        while host and self._by_domain:
            found += self._by_domain.get(host, {}).values()
            host = host.partition(".")[2]
        return found


class Cookies:
    """One host's. If they are `secret`, none that came over https goes over http."""

    def __init__(self, host: str, shared: DomainCookies, *, secret: bool = False) -> None:
        self._host = host
        self._shared = shared
        self._is_secret = secret
        self._own: _Named = {}
        self._filled: tuple[list[Cookie], Jar] | None = None

    def add(self, cookies: list[Cookie]) -> None:
        self._shared.add(cookies)
        for cookie in cookies:
            key = cookie.name, cookie.path
            if not cookie.domain:
                _put(self._own, cookie)
            elif cookie.domain == self._host and self._own.get(key, cookie).time <= cookie.time:
                self._own.pop(key, None)

    def take(self, url: str, set_cookie: str, now: float) -> None:
        if cookie := read_cookie(set_cookie, url, now):
            self.add([cookie._replace(secure=True) if self._is_secret and url.startswith("https") else cookie])

    def forget(self) -> None:
        self._own = {}
        self._shared = DomainCookies()

    def _all(self) -> list[Cookie]:
        """Section 5.3: with the host's name as its Domain or with none, it is the same cookie."""
        shared = self._shared.of(self._host)
        others = [each for each in shared if each.domain != self._host or (each.name, each.path) not in self._own]
        return [*self._own.values(), *others]

    def live(self, now: float) -> list[Cookie]:
        return [each for each in self._all() if each.is_live(now)]

    def has(self, name: str) -> bool:
        return any(each.name == name for each in self._all())

    def values(self, now: float) -> dict[str, str]:
        return {each.name: each.value for each in self.live(now)}

    @property
    def are_shared(self) -> bool:
        return bool(self._shared.of(self._host))

    def dump(self) -> str:
        return json.dumps(self._all())

    def header(self, url: str) -> str:
        if not (cookies := self._all()):
            return ""
        if not self._filled or self._filled[0] != cookies:
            from crawltune.fetch.auth.jar import Jar

            self._filled = cookies, Jar(self._host, cookies)
        return self._filled[1].header(url)
