"""Redirects that each lead to another address. Only what is shown there tells a notice from a site that has moved."""

from __future__ import annotations

import asyncio

from crawltune.fetch.entries import Queued, Result
from crawltune.fetch.outage.baseline import Baseline
from crawltune.model.fetching import Outcome
from crawltune.model.host import Host
from crawltune.policy import fingerprints
from crawltune.policy.fingerprints import WordChange
from crawltune.policy.outcomes import MISSING

_NOTED = 256  # redirects of one host


class Diversions:
    """Of one host's stored pages. What a redirect arrives at is compared with the copy of the page that it left."""

    def __init__(self, host: Host, baseline: Baseline) -> None:
        self._host = host
        self._baseline = baseline
        self._source: tuple[Queued, str] | None = None
        self._last: WordChange | None = None
        self.unexplained: set[str] = set()  # the fingerprints of those that were not seen to arrive at their content
        self.diverted: dict[str, str] = {}  # by URL, the fingerprints of those that arrived at a notice or a failure
        self.notice = ""

    async def note(self, entry: Queued, result: Result, fingerprint: str | None, *, is_stored: bool) -> None:
        """A target that is followed at once is the host's next URL."""
        if result.outcome == Outcome.REDIRECT:
            if not entry.followed:
                self._source = (entry, fingerprint) if is_stored and fingerprint else None
                if self._source and len(self.unexplained) < _NOTED:
                    self.unexplained.add(self._source[1])
            return
        source, self._source = self._source, None
        if source and entry.followed and not await self.is_diverted(*source, result):
            self.unexplained.discard(source[1])

    async def is_diverted(self, source: Queued, fingerprint: str, arrival: Result) -> bool:
        if not (response := arrival.response) or arrival.outcome != Outcome.SUCCESS:
            is_missing = response and response.status in MISSING
            found = arrival.outcome in (Outcome.RETRY, Outcome.GONE) and not is_missing
        elif change := await asyncio.to_thread(self._baseline.word_change, source, response):
            last, self._last = self._last, change
            found = fingerprints.stands_in(change, self._host.outage_notice)
            if last and fingerprints.have_collapsed(last, change):
                found, self.notice = True, fingerprints.notice_of(last, change)
        else:
            found = False
        if found and len(self.diverted) < _NOTED:
            self.diverted[source.url] = fingerprint
        return found
