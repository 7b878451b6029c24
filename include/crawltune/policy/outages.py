"""A host's outage: what most of its stored pages answer is not confirmed until it has lasted."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from crawltune.config import Settings
from crawltune.model.fetching import Attempt, Outcome
from crawltune.model.host import Host
from crawltune.model.run import STEP_BY_STEP, Outage, Run
from crawltune.policy.fingerprints import FAILS, REDIRECTS, is_covered
from crawltune.policy.hosts import asked_pause
from crawltune.urls.domains import host_names

STEP_WAIT = 900.0  # seconds. Each `generate` is a run, and a loop of them must come to "Nothing is due"


class Symptom(NamedTuple):
    fingerprint: str
    reason: str
    is_partial: bool = False  # some of the host's pages answer, or asking costs it nothing
    notice: str = ""  # the words that its pages show


def next_look(host: Host) -> float:
    """For runs of single stages. Our own network may be what failed, so the first look at that is free."""
    return (host.outage_seen or 0.0) + STEP_WAIT * (host.outage_looks > (host.outage_fingerprint == FAILS))


def outage_of(host: Host, now: float) -> Outage:
    return Outage(
        host.host,
        host.outage or "",
        host.outage_since or 0.0,
        until if (until := asked_pause(host)) > now else None,
        host.outage_believed,
        host.outage_partial,
    )


def outage_reason(host: Host) -> str:
    return f"its host is in an outage ({host.outage})"


@dataclass(frozen=True)
class OutagePolicy:
    """As one run sees them."""

    run: Run
    grace: float
    confirmed: frozenset[str]

    @classmethod
    def of(cls, run: Run, settings: Settings) -> OutagePolicy:
        return cls(run, settings.failures.outage_grace, host_names(settings.failures.confirmed))

    @property
    def clock(self) -> float:
        """A backfill's clock lies in the past, but what it sees is today's."""
        return max(self.run.clock, self.run.started)

    @property
    def is_last_round(self) -> bool:
        """No later round of the run will try again what fails in this one."""
        run = self.run
        return run.name != STEP_BY_STEP and run.rounds is not None and run.rounds_done + 1 >= run.rounds

    def is_confirmed(self, host: Host) -> bool:
        has_lasted = host.outage_since is not None and self.clock - host.outage_since >= self.grace - 0.001
        return has_lasted or host.outage_believed or host.host in self.confirmed

    def suspended_until(self, host: Host) -> float | None:
        """None if this run may ask the host. Every whole run looks once, which costs the host a few requests."""
        if not host.outage or host.outage_partial or self.is_confirmed(host):
            return None
        if host.outage_run == self.run.number:
            return math.inf
        is_early = self.run.name == STEP_BY_STEP and (host.outage_seen or 0.0) - 1 <= self.clock < next_look(host)
        return next_look(host) if is_early and self.run.refetch is None else None

    def declare(self, host: Host, symptom: Symptom, round_number: int | None) -> None:
        host.outage_since = min(host.outage_since or math.inf, self.clock)
        host.outage_believed = self.is_confirmed(host)
        host.outage_fingerprint, host.outage, host.outage_partial = symptom[:3]
        host.outage_notice = symptom.notice or host.outage_notice
        host.outage_looks += host.outage_run != self.run.number
        host.outage_seen = self.clock
        host.outage_run = self.run.number
        host.outage_round = round_number

    def conclude(self, host: Host, symptom: Symptom | None, since: float) -> None:
        """What the whole run shows. It stands above what the probes of one round did, unless the host was given up."""
        if host.outage and not host.outage_partial:
            return
        if symptom:
            host.outage_since = min(host.outage_since or since, since)
            self.declare(host, symptom._replace(is_partial=True), host.outage_round)
        elif not (host.outage_believed or host.outage_notice):
            end_outage(host)


def end_outage(host: Host) -> None:
    host.outage = host.outage_fingerprint = host.outage_notice = None
    host.outage_since = host.outage_seen = None
    host.outage_run = host.outage_round = None
    host.outage_looks = 0
    host.outage_believed = host.outage_partial = False


def leads_into_outage(attempt: Attempt, host: Host) -> bool:
    """It is one of the redirects that make up its host's outage."""
    return (
        attempt.outcome == Outcome.REDIRECT
        and is_covered(attempt.fingerprint, host.outage_fingerprint)
        and not host.outage_believed
    )


def settled(attempt: Attempt, host: Host) -> Attempt | None:
    """What an attempt counts as, in a round that found its host's outage. None for a URL that only the trouble led to.

    Parse judges a 200 by its content, and Confirm the losses of a host that is partly up.
    """
    if host.outage_believed:
        is_lost = host.outage_fingerprint == FAILS and attempt.outcome in (Outcome.RETRY, Outcome.DEFERRED)
        is_lost &= attempt.refetch and not host.outage_partial
        return replace(attempt, outcome=Outcome.GONE, error=host.outage) if is_lost else attempt
    if attempt.outcome in (Outcome.NOTMODIFIED, Outcome.BLOCKED):
        return attempt
    is_led_to = attempt.is_new and attempt.position is None
    if is_led_to and (not host.outage_partial or (host.outage_fingerprint or "").startswith(REDIRECTS)):
        return None
    if host.outage_partial or attempt.outcome == Outcome.SUCCESS:
        return attempt
    # Where a visitor has to sign on anew, the seed's redirect is the way to end the trouble.
    location = attempt.location if host.signs_on and attempt.seed and attempt.outcome == Outcome.REDIRECT else None
    return replace(attempt, outcome=Outcome.DEFERRED, error=outage_reason(host), location=location, cash=0.0)
