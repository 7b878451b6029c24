"""Which redirects are followed at once, so that they cost no round. No URL is fetched twice by it."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import NamedTuple

import ada_url
from msgspec.structs import replace

from crawltune.fetch.entries import Queued
from crawltune.fetch.http.response import Response
from crawltune.policy.outcomes import MAX_REDIRECTS
from crawltune.urls.normalize import host_of
from crawltune.urls.rules import UrlRules

REMEMBERED = 20_000  # redirects of one task


class Known(NamedTuple):
    """What the table and the fetch list say of a URL."""

    entry: Queued
    is_listed: bool
    is_due: bool


def signs_on(entry: Queued) -> bool:
    """It led to another host, and the way has come back to it with a cookie."""
    elsewhere = entry.redirect_to or ""
    return entry.got_cookie and elsewhere.startswith(("http://", "https://")) and host_of(elsewhere + "/") != entry.host


class Redirects:
    """`consult` may block."""

    def __init__(self, rules: UrlRules, most: int, consult: Callable[[str], Known | None], followed: set[str]) -> None:
        self._rules = rules
        self._most = most
        self._consult = consult
        self._followed = followed
        self._consulting = asyncio.Lock()
        self._redirected: dict[str, Queued] = {}

    async def _entry_for(self, url: str, source: Queued, cookies: str, got_cookie: bool) -> Queued | None:
        if earlier := self._redirected.get(url):
            # Sent round by a page that hands out a cookie. With that, it will answer otherwise.
            if earlier.is_repeated or earlier.cookies == cookies:
                return None
            earlier.is_repeated = True
            return replace(earlier, cash=0.0, is_new=False)
        if url in self._followed:
            return None
        async with self._consulting:
            known = await asyncio.to_thread(self._consult, url)
        if known:
            # A target that once led back here is such a page, so it is worth a request even if it is not due.
            is_sent_round = known.entry.redirect_to == source.url or signs_on(
                replace(known.entry, got_cookie=got_cookie)
            )
            if known.is_listed or not (known.is_due or is_sent_round):
                return None
        self._followed.add(url)
        return known.entry if known else Queued(url, source.host, hops=source.hops, asset=source.asset)

    async def target(self, entry: Queued, response: Response, cookies_for: Callable[[str], str]) -> Queued | None:
        """The entry to fetch next. Any other target is left to its own turn, or to a later round as an outlink."""
        self._redirected[entry.url] = entry
        if len(self._redirected) > REMEMBERED:
            self._followed.add(oldest := next(iter(self._redirected)))
            del self._redirected[oldest]
        redirects = (entry.redirects or 0) + 1
        try:
            absolute = ada_url.join_url(entry.url, response.location)
            if entry.asset:
                url = self._rules.admit_asset(absolute)
            else:
                url = self._rules.admit(absolute, filtered=not entry.sitemap, is_seed=entry.seed)
        except ValueError:
            return None
        if host_of(url) != entry.host or url == entry.url or entry.followed >= self._most or redirects > MAX_REDIRECTS:
            return None
        got_cookie = entry.got_cookie or b"set-cookie" in response.headers
        if not (known := await self._entry_for(url, entry, cookies_for(url), got_cookie)):
            return None
        return replace(
            known,
            cash=known.cash + entry.cash,
            seed=known.seed or entry.seed,
            hops=min(known.hops, entry.hops),
            sitemap=known.sitemap or entry.sitemap,
            feed=known.feed or entry.feed,
            got_cookie=got_cookie,
            redirects=redirects,
            position=None,
            step=entry.step,
            steps=entry.steps if known.is_new else 0,
            followed=entry.followed + 1,
        )
