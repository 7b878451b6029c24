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
# Given a URL: whether this round may still fetch it, and its entry if the table knows it. May block.
Consult = Callable[[str], tuple[bool, Row | None]]


class Redirects:
    def __init__(self, rules: UrlRules, most: int, consult: Consult, followed: set[str]) -> None:
        self._rules, self._most, self._consult, self._followed = rules, most, consult, followed
        self._consulting = asyncio.Lock()

    async def target(self, entry: Row, location: str, cookies_for: Callable[[str], str]) -> Row | None:
        """The entry to fetch next. Any other target is left to a later round, as an outlink.

        An entry's `chain` holds those that led to it, each with the `cookies` that it was asked with.
        """
        chain, redirects = [*entry.get("chain", ()), entry], (entry["redirects"] or 0) + 1
        try:
            url = self._rules.admit(ada_url.join_url(entry["url"], location), filtered=not entry["sitemap"])
        except ValueError:
            return None
        if host_of(url) != entry["host"] or url == entry["url"] or len(chain) > self._most or redirects > MAX_REDIRECTS:
            return None
        if earlier := [each for each in chain if each["url"] == url]:
            # Sent round by a page that hands out a cookie. With that, the first URL will answer otherwise.
            if len(earlier) > 1 or earlier[0]["cookies"] == cookies_for(url):
                return None
            known = earlier[0] | {"cash": 0.0, "is_new": False}
        else:
            async with self._consulting:
                is_free, stored = (
                    (False, None) if url in self._followed else await asyncio.to_thread(self._consult, url)
                )
            if not is_free:
                return None
            self._followed.add(url)
            known = _UNKNOWN | (stored or {"url": url, "host": entry["host"], "hops": entry["hops"] + 1})
        return known | {
            "cash": known["cash"] + entry["cash"],
            "seed": known["seed"] or entry["seed"],
            "hops": min(known["hops"], entry["hops"] + 1),
            "sitemap": known["sitemap"] or entry["sitemap"],
            "redirects": redirects,
            "position": None,
            "chain": chain,
        }
