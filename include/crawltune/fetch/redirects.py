"""Which redirects are followed at once, so that they cost no round. No URL is fetched twice by it."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import Any

import ada_url

from crawltune.policy.outcomes import MAX_REDIRECTS
from crawltune.store.schemas import FETCH_LIST
from crawltune.urls.normalize import host_of
from crawltune.urls.rules import UrlRules

Row = dict[str, Any]
_UNKNOWN = dict.fromkeys(FETCH_LIST.names) | {"cash": 0.0, "seed": False, "tries": 0, "refetch": False, "is_new": True}
# Given a URL: whether it is in this list, whether it is due, and its entry if the table knows it. May block.
Consult = Callable[[str], tuple[bool, bool, Row | None]]
REMEMBERED = 20_000  # redirects of one task


class Redirects:
    def __init__(self, rules: UrlRules, most: int, consult: Consult, followed: set[str]) -> None:
        self._rules, self._most, self._consult, self._followed = rules, most, consult, followed
        self._consulting = asyncio.Lock()
        self._redirected: dict[str, Row] = {}

    async def _entry_for(self, url: str, source: Row, cookies: str) -> Row | None:
        if earlier := self._redirected.get(url):
            # Sent round by a page that hands out a cookie. With that, it will answer otherwise.
            if earlier.get("is_repeat") or earlier["cookies"] == cookies:
                return None
            earlier["is_repeat"] = True
            return earlier | {"cash": 0.0, "is_new": False}
        if url in self._followed:
            return None
        async with self._consulting:
            is_listed, is_due, stored = await asyncio.to_thread(self._consult, url)
        # A target that once led back here is such a page, so it is worth a request even if it is not due.
        if is_listed or not (is_due or (stored and stored["redirect_to"] == source["url"])):
            return None
        self._followed.add(url)
        return _UNKNOWN | (stored or {"url": url, "host": source["host"], "hops": source["hops"] + 1})

    async def target(self, entry: Row, location: str, cookies_for: Callable[[str], str]) -> Row | None:
        """The entry to fetch next. Any other target is left to its own turn, or to a later round as an outlink.

        `entry` holds the `cookies` that it was asked with.
        """
        self._redirected[entry["url"]] = entry
        if len(self._redirected) > REMEMBERED:
            self._followed.add(oldest := next(iter(self._redirected)))
            del self._redirected[oldest]
        at_once, redirects = entry.get("at_once", 0) + 1, (entry["redirects"] or 0) + 1
        try:
            url = self._rules.admit(ada_url.join_url(entry["url"], location), filtered=not entry["sitemap"])
        except ValueError:
            return None
        if host_of(url) != entry["host"] or url == entry["url"] or at_once > self._most or redirects > MAX_REDIRECTS:
            return None
        if not (known := await self._entry_for(url, entry, cookies_for(url))):
            return None
        return known | {
            "cash": known["cash"] + entry["cash"],
            "seed": known["seed"] or entry["seed"],
            "hops": min(known["hops"], entry["hops"] + 1),
            "sitemap": known["sitemap"] or entry["sitemap"],
            "redirects": redirects,
            "position": None,
            "at_once": at_once,
        }
