"""Tells a host's bad day from the loss of single pages, as its answers come in.

Answers that look alike raise a suspicion. Unless they already cover most of the host's stored pages, a few other stored
pages are asked for as witnesses. Those requests are not recorded.
"""

from __future__ import annotations

import asyncio
from collections import Counter, defaultdict, deque
from collections.abc import Awaitable, Callable

import ada_url

from crawltune.fetch.copies import TITLE_BYTES, Copies, plain_start
from crawltune.fetch.entries import Queued, Result
from crawltune.model.fetching import Outcome
from crawltune.model.host import Host
from crawltune.policy import signs
from crawltune.policy.outages import Trouble
from crawltune.policy.signs import FAILS, IS_MISSING, REDIRECTS, REFUSES, TITLED, Sighting

IN_A_ROW = 5  # answers that raise a suspicion. It doubles with each that proves wrong
WITNESSES = 5
FEW_WITNESSES = 3  # where each may cost a time-out, or the bad day is already known
_COUNTED_SIGNS = 64  # most titles and targets occur once, and a common one comes early
_NOTED_URLS = 32


def sign_of(entry: Queued, result: Result) -> str | None:
    response = result.response
    if result.outcome == Outcome.RETRY:
        return FAILS
    if response and result.outcome == Outcome.GONE:
        return signs.status_sign(response.status)
    if not (response and entry.signature):
        return None
    if result.outcome == Outcome.REDIRECT:
        try:
            return signs.redirect_sign(entry.url, ada_url.join_url(entry.url, response.location), response.status)
        except ValueError:
            return REDIRECTS
    return signs.title_sign(plain_start(response, TITLE_BYTES)) if result.outcome == Outcome.SUCCESS else None


def _kind(sign: str | None) -> str | None:
    """A notice may keep each page's title, or put the time into its own. So only their words tell pages apart."""
    return TITLED if sign and sign.startswith(TITLED) else sign


def _in_words(sign: str, result: Result) -> str:
    if sign == TITLED:
        return "its pages all show the same text"
    return f"its pages all redirect to {sign.removeprefix(REDIRECTS)}" if result.error is None else result.error


class Watch:
    """`ask` gives None if the host must not be asked now."""

    def __init__(self, host: Host, copies: Copies, ask: Callable[[Queued], Awaitable[Result | None]]) -> None:
        self._host = host
        self._copies = copies
        self._ask = ask
        self._seen = 0  # stored pages
        self._counts = Counter[str]()
        self._urls = defaultdict[str, set[str]](set)
        self._reasons: dict[str, str] = {}
        self._sightings = deque[Sighting](maxlen=2)
        self._last: str | None = None
        self._streak = 0
        self._limit = 1 if host.outage else IN_A_ROW
        self._cleared: set[str] = set()

    def _count(self, entry: Queued, result: Result, sign: str | None) -> None:
        self._seen += 1
        if sign and (sign in self._counts or len(self._counts) < _COUNTED_SIGNS or self._streak > 1):
            self._counts[sign] += 1
            self._reasons[sign] = _in_words(sign, result)
            if len(self._urls[sign]) < _NOTED_URLS:
                self._urls[sign].add(entry.url)

    async def _compare(self, entry: Queued, result: Result) -> None:
        """Comparing a page with its copy takes time, so only the few that a verdict may need are."""
        is_needed = self._counts[TITLED] in (2, 3) or self._streak >= self._limit - 1
        if result.response and (is_needed or self._counts[TITLED] == 1):
            found = await asyncio.to_thread(self._copies.sighting, entry, result.response, if_retitled=not is_needed)
            if found:
                self._sightings.append(found)

    async def note(self, entry: Queued, result: Result, sign: str | None) -> Trouble | None:
        """Is told of each URL's last try."""
        is_stored = bool(entry.signature) and not (entry.sitemap or entry.asset)
        sign = _kind(sign)
        # Dead links are common, so new URLs that are missing say nothing of their host.
        if not is_stored and sign != REFUSES and not (sign and self._host.outage):
            return None
        self._streak = self._streak + 1 if sign == self._last else 1
        self._last = sign
        if is_stored:
            self._count(entry, result, sign)
        if sign == TITLED:
            await self._compare(entry, result)
        if not sign or self._streak < self._limit * (1 if is_stored or self._host.outage else 2):
            return None
        self._limit = max(IN_A_ROW, 2 * self._limit)
        return await self.judge(Trouble(sign, _in_words(sign, result)))

    async def conclude(self) -> Trouble | None:
        """Is called when the host's URLs are done."""
        if len(errors := [sign for sign in (REFUSES, IS_MISSING, FAILS) if self._counts[sign]]) > 1:
            stored = await asyncio.to_thread(self._copies.of_host, self._host.host)
            if (count := sum(self._counts[sign] for sign in errors)) >= IN_A_ROW and 2 * count > stored.pages:
                return Trouble(commonest := max(errors, key=self._counts.__getitem__), self._reasons[commonest])
        for sign, count in self._counts.most_common(1):
            if 2 * count > self._seen:
                return await self.judge(Trouble(sign, self._reasons[sign]))
        if self._streak > 1 and self._last in self._reasons and self._last not in (IS_MISSING, *self._cleared):
            return await self.judge(Trouble(self._last, self._reasons[self._last]))
        return None

    def _covers_most(self, sign: str, stored: int) -> bool:
        count = self._counts[sign]
        if sign == TITLED:
            return False  # only a few were compared
        if sign in (FAILS, REFUSES):
            return 2 * count > stored
        return 2 * count > stored and (count >= 3 or count == stored == 2)

    async def _agrees(self, sign: str, witness: Queued) -> bool | None:
        if (result := await self._ask(witness)) is None:
            return sign == FAILS  # a server that asks for a pause speaks for all its pages
        if result.outcome == Outcome.BLOCKED:
            return None
        if (own := _kind(sign_of(witness, result))) != TITLED or not result.response:
            return own == sign or (sign == TITLED and own in (FAILS, REFUSES))
        if not (found := await asyncio.to_thread(self._copies.sighting, witness, result.response)):
            return False
        if sign == TITLED:
            return signs.have_collapsed(found, self._sightings[-1])
        return found.is_retitled and found.lost_share > 0.8  # as when a server's default page stands in for the site

    async def _witnesses_agree(self, sign: str, witnesses: list[Queued]) -> bool:
        enough = FEW_WITNESSES if sign == FAILS or self._host.outage else WITNESSES
        doubts = 1 if sign == IS_MISSING else 2  # whole sections do get deleted
        votes = Counter[bool | None]()
        for witness in witnesses:
            votes[await self._agrees(sign, witness)] += 1
            if votes[True] == enough or votes[False] == doubts:
                break
        return votes[True] > votes[False] and votes[False] < doubts

    async def judge(self, trouble: Trouble) -> Trouble | None:
        sign = trouble.sign
        known = self._urls[sign]
        if sign == TITLED:
            sightings = self._sightings
            is_alone = self._counts[TITLED] == 1 and sightings and sightings[0].lost_share >= 0.1
            if not (signs.have_collapsed(*sightings) if len(sightings) == 2 else is_alone):
                return None
            known = {each.url for each in sightings}
        stored = await asyncio.to_thread(self._copies.of_host, self._host.host)
        if not stored.pages:
            return None
        if self._covers_most(sign, stored.pages):
            return trouble
        if sign in self._cleared and self._streak < self._limit // 2:
            return None
        self._cleared.add(sign)
        witnesses = [entry for entry in stored.sample if entry.url not in known]
        if not witnesses:
            return trouble if len(known) > 1 else None
        return trouble if await self._witnesses_agree(sign, witnesses) else None
