"""Which of a host's stored pages that did not answer as themselves are lost, going by all that a run has seen.

Evidence about one URL removes that URL. Evidence that points at the host removes nothing until it has lasted.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec import Struct

from crawltune.model.page import Loss
from crawltune.model.values import Int32, Time
from crawltune.policy.fingerprints import (
    FAILS,
    FORBIDS,
    IS_MISSING,
    REDIRECTS,
    REFUSES,
    is_covered,
    redirect_fingerprint,
)
from crawltune.policy.outages import Symptom

# The site says so on purpose. Any other answer may be a firewall's, an overloaded server's or a name server's.
_DELIBERATE = (Loss.MISSING, Loss.MOVED, Loss.FORBIDDEN)
_CLEAR_LEAD = 8  # good answers beyond two for each loss, by which a sample rules an outage out
_FINGERPRINTS = {Loss.MISSING: IS_MISSING, Loss.FAILED: FAILS, Loss.FORBIDDEN: FORBIDS}


def _of_redirects(fingerprint: str) -> Symptom:
    return Symptom(fingerprint, f"its pages redirect to {fingerprint.removeprefix(REDIRECTS)}")


class PendingLoss(Struct, gc=False):
    """A stored page whose last answer was a loss."""

    url: str
    host: str
    loss: Loss
    failing_since: Time
    run: Int32
    failed_runs: Int32 = 1
    seed: bool = False
    asset: bool | None = None
    error: str | None = None
    http_status: Int32 | None = None
    redirect_to: str | None = None

    @property
    def symptom(self) -> Symptom:
        if self.loss == Loss.MOVED:
            return _of_redirects(redirect_fingerprint(self.url, self.redirect_to or "", self.http_status or 0))
        return Symptom(_FINGERPRINTS.get(self.loss, REFUSES), self.error or "")


class Evidence(NamedTuple):
    """On one host."""

    stored: int  # live pages, the pending ones included
    well: int  # those that have answered as themselves in this run
    probed: str | None  # the fingerprint of the outage that this run's fetches have found by their probes
    is_confirmed: bool  # its outage has lasted, or the user says so
    unasked: int = 0  # those that were due, and that the run's rounds did not reach


class Verdict(NamedTuple):
    confirmed: list[str]
    outage: Symptom | None


def unlinked(pending: Collection[str], roots: Iterable[str], links: Mapping[str, Sequence[str]]) -> set[str]:
    """Those that no way leads to from `roots`. `links` are the last that each pending page had."""
    left = set(pending)
    ahead = list(roots)
    while ahead:
        if (url := ahead.pop()) in left:
            left.remove(url)
            ahead += links.get(url, ())
    return left


class Standing(NamedTuple):
    """A stored page that is not pending."""

    signature: str | None
    is_seed: bool


def leads_on(page: Standing, targets: Iterable[Standing]) -> bool:
    """Whether it shows that a site is there. A hoster's default page leads to nothing but itself."""
    return any(each.signature != page.signature and (page.is_seed or not each.is_seed) for each in targets)


def _is_outage(failing: int, stored: int, well: int, was_probed: bool) -> bool:
    if 2 * failing > stored and (failing >= 3 or failing == stored == 2):
        return True
    return failing > 0 and was_probed and 2 * well < stored


@dataclass(frozen=True)
class Losses:
    """As one run judges them."""

    run: int
    clock: float
    grace: float
    failed_runs: int  # the least in which a failure must have been seen

    def _has_lasted(self, page: PendingLoss) -> bool:
        is_seen = page.loss != Loss.FAILED or page.failed_runs >= self.failed_runs
        return is_seen and self.clock - page.failing_since >= self.grace - 60

    def judge(
        self, pending: Sequence[PendingLoss], evidence: Evidence, find_unlinked: Callable[[], set[str]]
    ) -> Verdict:
        """`find_unlinked` is costly, and is called only if most pages may be failing."""
        verdicts = [
            self._judge(
                [page for page in pending if (page.loss == Loss.FORBIDDEN) == by_rule], evidence, by_rule, find_unlinked
            )
            for by_rule in (False, True)  # a rule in robots.txt says nothing of how the other pages answer
        ]
        return Verdict([url for each in verdicts for url in each.confirmed], verdicts[0].outage or verdicts[1].outage)

    def _judge(
        self, pending: Sequence[PendingLoss], evidence: Evidence, by_rule: bool, find_unlinked: Callable[[], set[str]]
    ) -> Verdict:
        was_probed = evidence.probed is not None and (evidence.probed == FORBIDS) == by_rule
        symptoms = {page.url: page.symptom for page in pending}
        for url, symptom in symptoms.items():
            if symptom.fingerprint.startswith(REDIRECTS) and is_covered(symptom.fingerprint, evidence.probed):
                symptoms[url] = _of_redirects(evidence.probed or "")
        alike = Counter(symptom.fingerprint for symptom in symptoms.values())
        alike[evidence.probed or ""] += 1
        own = {page.url for page in pending if page.loss == Loss.MOVED and alike[symptoms[page.url].fingerprint] == 1}
        pages = {page.url for page in pending if not page.asset}

        def is_outage() -> bool:
            return _is_outage(len(pages - own), evidence.stored - len(pages & own), evidence.well, was_probed)

        def may_be_outage() -> bool:
            """A run that was cut short has seen only a sample."""
            failing = len(pages - own)
            is_clear = by_rule or evidence.well >= _CLEAR_LEAD + 2 * failing
            at_worst = failing + (evidence.unasked if failing and not is_clear else 0)
            return is_outage() or _is_outage(at_worst, evidence.stored - len(pages & own), evidence.well, False)

        # Only a page that answers shows that the site is there, and has dropped its links on purpose.
        if evidence.well and may_be_outage():
            own |= find_unlinked() & {page.url for page in pending if page.loss in _DELIBERATE}
        is_down, must_wait = is_outage(), may_be_outage()
        confirmed = [
            page.url
            for page in pending
            if page.run == self.run
            and (
                evidence.is_confirmed
                or self._has_lasted(page)
                or (page.loss in _DELIBERATE and (page.url in own or not must_wait))
            )
        ]
        left = Counter(symptoms[url] for url in sorted(pages.difference(confirmed)))
        return Verdict(confirmed, left.most_common(1)[0][0] if is_down and left else None)
