"""Tells a host's outage from the loss of single pages, as its answers come in.

Answers that look alike raise a suspicion, and a few other stored pages are then asked for as probes. Those requests
are not recorded. If the probes fail too, the host is down. If some do and some answer, it is partly up.
"""

from __future__ import annotations

import asyncio
from collections import Counter, defaultdict, deque
from collections.abc import Awaitable, Callable
from enum import Enum, auto

import ada_url

from crawltune.fetch.entries import Queued, Result
from crawltune.fetch.outage.baseline import TITLE_BYTES, Baseline, Stored, plain_start
from crawltune.fetch.outage.diversions import Diversions
from crawltune.model.fetching import Outcome
from crawltune.model.host import Host
from crawltune.policy import fingerprints
from crawltune.policy.fingerprints import DIVERTS, ERRORS, FAILS, IS_MISSING, REDIRECTS, REFUSES, TITLED, WordChange
from crawltune.policy.outages import Symptom

IN_A_ROW = 5  # answers that raise a suspicion. It doubles with each that proves wrong
PROBES = 5  # that must all fail, and the front page too, before a host is left alone
FEW_PROBES = 2  # where each may cost a time-out, or the outage is already known
MOST_IN_VAIN = 100  # refusals or failures in a row. Then it is left alone, although its front page answers
_COUNTED_FINGERPRINTS = 64  # most titles and targets occur once, and a common one comes early
_NOTED_URLS = 32


def fingerprint_of(entry: Queued, result: Result) -> str | None:
    response = result.response
    if result.outcome == Outcome.RETRY:
        return FAILS
    if response and result.outcome == Outcome.GONE:
        return fingerprints.status_fingerprint(response.status)
    if not (response and entry.signature):
        return None
    if result.outcome == Outcome.REDIRECT:
        try:
            return fingerprints.redirect_fingerprint(
                entry.url, ada_url.join_url(entry.url, response.location), response.status
            )
        except ValueError:
            return REDIRECTS
    return (
        fingerprints.title_fingerprint(plain_start(response, TITLE_BYTES))
        if result.outcome == Outcome.SUCCESS
        else None
    )


def _kind(fingerprint: str | None) -> str | None:
    """A notice may keep each page's title, or put the time into its own. So only their words tell pages apart."""
    return TITLED if fingerprint and fingerprint.startswith(TITLED) else fingerprint


def _in_words(fingerprint: str, result: Result) -> str:
    if fingerprint == TITLED:
        return "its pages all show the same text"
    return f"its pages all redirect to {fingerprint.removeprefix(REDIRECTS)}" if result.error is None else result.error


class _Answer(Enum):
    """Of a probe."""

    ALIKE = auto()
    WELL = auto()
    OTHER = auto()
    NONE = auto()


class OutageDetector:
    """`ask` gives None if the host must not be asked now. `follow` gives what a redirect arrives at, if it can."""

    def __init__(
        self,
        host: Host,
        baseline: Baseline,
        ask: Callable[[Queued], Awaitable[Result | None]],
        follow: Callable[[Queued, Result], Awaitable[Result | None]],
    ) -> None:
        self._follow = follow
        self._diversions = Diversions(host, baseline)
        self._diversion_limit = IN_A_ROW
        self._host = host
        self._baseline = baseline
        self._ask = ask
        self._seen = 0  # stored pages
        self._counts = Counter[str]()
        self._urls = defaultdict[str, set[str]](set)
        self._reasons: dict[str, str] = {}
        self._word_changes = deque[WordChange](maxlen=2)
        self._last: str | None = None
        self._streak = 0
        self._was_down = bool(host.outage) and not host.outage_partial
        self._limit = 1 if self._was_down else IN_A_ROW
        self._last_well: Queued | None = None
        self._cleared: set[str] = set()
        self._notice = ""
        self._partial: str | None = None  # the fingerprint of this round's verdict

    def _count(self, entry: Queued, result: Result, fingerprint: str | None) -> None:
        self._seen += 1
        if fingerprint and (
            fingerprint in self._counts or len(self._counts) < _COUNTED_FINGERPRINTS or self._streak > 1
        ):
            self._counts[fingerprint] += 1
            self._reasons[fingerprint] = _in_words(fingerprint, result)
            if len(self._urls[fingerprint]) < _NOTED_URLS:
                self._urls[fingerprint].add(entry.url)

    async def _compare(self, entry: Queued, result: Result) -> None:
        """Comparing a page with its copy takes time, so only the few that a verdict may need are."""
        is_needed = self._counts[TITLED] in (2, 3) or self._streak >= self._limit - 1 or bool(self._host.outage_notice)
        if result.response and (is_needed or self._counts[TITLED] == 1):
            found = await asyncio.to_thread(
                self._baseline.word_change, entry, result.response, if_retitled=not is_needed
            )
            if found:
                self._word_changes.append(found)

    def _shows_known_notice(self) -> bool:
        notice = self._host.outage_notice
        return bool(notice and any(fingerprints.shows_notice(each, notice) for each in self._word_changes))

    async def note(self, entry: Queued, result: Result, fingerprint: str | None) -> Symptom | None:
        """Is told of each URL's last attempt."""
        is_stored = bool(entry.signature) and not (entry.sitemap or entry.asset)
        fingerprint = _kind(fingerprint)
        await self._diversions.note(entry, result, fingerprint, is_stored=is_stored)
        if len(self._diversions.unexplained) > self._diversion_limit:
            self._diversion_limit *= 2
            if symptom := await self._judge_diversions():
                return symptom
        # Dead links are common, so new URLs that are missing say nothing of their host.
        if not is_stored and fingerprint != REFUSES and not (fingerprint and self._was_down):
            return None
        self._streak = self._streak + 1 if fingerprint == self._last else 1
        self._last = fingerprint
        if is_stored:
            self._count(entry, result, fingerprint)
            self._last_well = entry if fingerprint in (None, TITLED) else self._last_well
        if fingerprint == TITLED:
            await self._compare(entry, result)
            if self._host.outage_partial and self._shows_known_notice() and self._streak < self._limit:
                return Symptom(TITLED, _in_words(TITLED, result), is_partial=True)
        if not fingerprint or self._streak < self._limit * (1 if is_stored or self._was_down else 2):
            return None
        self._limit = max(IN_A_ROW, 2 * self._limit)
        return await self.judge(Symptom(fingerprint, _in_words(fingerprint, result)))

    async def conclude(self) -> Symptom | None:
        """Is called when the host's URLs are done."""
        is_suspect = self._diversions.diverted or len(self._diversions.unexplained) > 1
        if is_suspect and (symptom := await self._judge_diversions()):
            return symptom
        if len(errors := [fingerprint for fingerprint in ERRORS if self._counts[fingerprint]]) > 1:
            stored = await asyncio.to_thread(self._baseline.of_host, self._host.host)
            if (
                count := sum(self._counts[fingerprint] for fingerprint in errors)
            ) >= IN_A_ROW and 2 * count > stored.pages:
                commonest = max(errors, key=self._counts.__getitem__)
                return await self._probed(Symptom(commonest, self._reasons[commonest]), stored, is_certain=True)
        for fingerprint, count in self._counts.most_common(1):
            if 2 * count > self._seen:
                return await self.judge(Symptom(fingerprint, self._reasons[fingerprint]))
        if self._streak > 1 and self._last in self._reasons and self._last not in (IS_MISSING, *self._cleared):
            return await self.judge(Symptom(self._last, self._reasons[self._last]))
        return None

    async def _judge_diversions(self) -> Symptom | None:
        stored = await asyncio.to_thread(self._baseline.of_host, self._host.host)
        host, diverted = self._host, self._diversions.diverted
        is_known = host.outage_partial and any(
            fingerprints.is_covered(each, host.outage_fingerprint) for each in diverted.values()
        )
        symptom = await self._probed(Symptom(DIVERTS, ""), stored, is_certain=is_known)
        if not (symptom and diverted):
            return None
        fingerprint = fingerprints.common_fingerprint(diverted.values())
        reason = f"its pages redirect to a notice or an error at {fingerprint.removeprefix(REDIRECTS)}"
        return Symptom(fingerprint, reason, symptom.is_partial, self._diversions.notice)

    def _covers_most(self, fingerprint: str, stored: int) -> bool:
        count = self._counts[fingerprint]
        if fingerprint == TITLED:
            return False  # only a few were compared
        if fingerprint in (FAILS, REFUSES):
            return 2 * count > stored
        return 2 * count > stored and (count >= 3 or count == stored == 2)

    async def _probe(self, fingerprint: str, entry: Queued) -> _Answer:
        if (result := await self._ask(entry)) is None:
            return (
                _Answer.ALIKE if fingerprint == FAILS else _Answer.NONE
            )  # a pause that a server asks for is for all pages
        if result.outcome == Outcome.BLOCKED:
            return _Answer.NONE
        own = _kind(fingerprint_of(entry, result))
        if fingerprint == DIVERTS and own and result.outcome == Outcome.REDIRECT:
            arrival = await self._follow(entry, result)
            is_diverted = arrival and await self._diversions.is_diverted(entry, own, arrival)
            return _Answer.ALIKE if is_diverted else _Answer.WELL
        if own == TITLED and result.response:
            found = await asyncio.to_thread(self._baseline.word_change, entry, result.response)
            if found and fingerprint == TITLED and fingerprints.have_collapsed(found, self._word_changes[-1]):
                self._notice = fingerprints.notice_of(found, self._word_changes[-1])
                return _Answer.ALIKE
            is_default_page = found and fingerprint != TITLED and fingerprints.looks_like_notice(found)
            return _Answer.ALIKE if is_default_page else _Answer.WELL
        if (
            own == fingerprint
            or (own in ERRORS and fingerprint in ERRORS)
            or (fingerprint == TITLED and own in (FAILS, REFUSES))
        ):
            return _Answer.ALIKE
        return _Answer.OTHER if own in ERRORS else _Answer.WELL

    async def _poll(self, fingerprint: str, entries: list[Queued], patience: int) -> Counter[_Answer]:
        """Until it is plain that the host is down, partly up, or well. Each alike answer buys more patience."""
        enough = FEW_PROBES if fingerprint == FAILS or self._was_down else PROBES
        votes = Counter[_Answer]()
        for entry in entries:
            votes[await self._probe(fingerprint, entry)] += 1
            alike, others = votes[_Answer.ALIKE], votes[_Answer.WELL] + votes[_Answer.OTHER]
            if alike >= (2 if votes[_Answer.WELL] else enough) or others >= patience + 2 * alike:
                break
        return votes

    async def _probed(self, symptom: Symptom, stored: Stored, *, is_certain: bool) -> Symptom | None:
        fingerprint = symptom.fingerprint
        known = {each.url for each in self._word_changes} if fingerprint == TITLED else set().union(*self._failing)
        if fingerprint == DIVERTS:  # of any other redirect, it is not known where it arrives
            known = set(self._diversions.diverted)
        likely_well = {each.url: each for each in (stored.front, self._last_well) if each and each.url not in known}
        others = [entry for entry in stored.sample if entry.url not in known]
        asked = [entry for entry in others if entry.url not in likely_well] if len(others) > PROBES else others
        if fingerprint == self._partial:  # all that is left to learn is whether the host is still up
            asked, is_certain = [], True
        votes = await self._poll(fingerprint, asked, 1 if is_certain else 4 if len(known) > 1 else 2)
        alike = votes[_Answer.ALIKE]
        if not (is_certain or alike >= 2 or alike > votes[_Answer.WELL] + votes[_Answer.OTHER]):
            is_only_notice = fingerprint == TITLED and fingerprints.looks_like_notice(self._word_changes[-1])
            if others or not (len(known) > 1 or is_only_notice):
                return None
        is_up = votes[_Answer.WELL] > 0
        for entry in (each for each in likely_well.values() if each not in asked[: votes.total()]):
            is_up = is_up or await self._probe(fingerprint, entry) == _Answer.WELL
        self._partial = fingerprint
        is_hopeless = fingerprint in (FAILS, REFUSES) and self._streak >= MOST_IN_VAIN
        return Symptom(
            fingerprint, symptom.reason, is_up and not is_hopeless, self._notice if fingerprint == TITLED else ""
        )

    @property
    def _failing(self) -> list[set[str]]:
        return [urls for fingerprint, urls in self._urls.items() if fingerprint != TITLED]

    async def judge(self, symptom: Symptom) -> Symptom | None:
        fingerprint = symptom.fingerprint
        if fingerprint == TITLED:
            word_changes = self._word_changes
            is_alone = len(word_changes) == 1 and (
                (self._counts[TITLED] == 1 and word_changes[0].lost_share >= 0.1)
                or fingerprints.looks_like_notice(word_changes[0])
            )
            if not (fingerprints.have_collapsed(*word_changes) if len(word_changes) == 2 else is_alone):
                return None
            self._notice = fingerprints.notice_of(*word_changes)
        stored = await asyncio.to_thread(self._baseline.of_host, self._host.host)
        is_certain = self._covers_most(fingerprint, stored.pages)
        if not stored.pages or (fingerprint in self._cleared and self._streak < self._limit // 2 and not is_certain):
            return None
        self._cleared.add(fingerprint)
        return await self._probed(symptom, stored, is_certain=is_certain)
