"""A host's state, which outlives the round in the `host` table, and the rules that change it."""

from __future__ import annotations

from dataclasses import dataclass, fields
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any

from crawltune.policy.outcomes import Outcome
from crawltune.policy.transitions import Schedule
from crawltune.settings.table import DAY

MAX_RETRY_AFTER = DAY
_LATENCY_WEIGHT = 0.2  # of the newest response


@dataclass(slots=True)
class Host:
    host: str
    seed: bool = False  # a seed names it, so its address may be private
    in_scope: bool = False
    robots: str = "{}"  # JSON: for each origin, the text of its robots.txt and when it was fetched
    next_request_time: float = 0.0
    paused_until: float = 0.0
    pause_run: int | None = None  # the run that a pause is limited to; None if the server asked for it
    error: str | None = None
    errors_in_row: int = 0
    delay: float = 0.0
    latency: float | None = None
    successes: int = 0
    failures: int = 0
    denials: int = 0
    bytes: int = 0

    @classmethod
    def from_row(cls, row: dict[str, Any]) -> Host:
        return cls(**{name: value for name, value in row.items() if value is not None})

    def to_row(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def enter(self, run: int) -> None:
        """A new run gives a host that failed in an earlier one a fresh start."""
        if self.pause_run not in (None, run):
            self.paused_until, self.pause_run, self.errors_in_row = 0.0, None, 0

    def count(self, outcome: str, seconds: float | None, size: int, error: str | None) -> None:
        self.bytes += size
        if outcome == Outcome.BLOCKED:
            self.denials += 1
        elif outcome == Outcome.RETRY:
            self.failures, self.error = self.failures + 1, error
        elif outcome != Outcome.DEFERRED:
            self.successes += 1
        if seconds is not None:
            self.latency = (
                seconds if self.latency is None else self.latency + (seconds - self.latency) * _LATENCY_WEIGHT
            )

    def ask_to_wait(self, until: float) -> None:
        if until > self.paused_until:
            self.paused_until, self.pause_run = until, None

    def fail(self, error: str, now: float, run: int, schedule: Schedule) -> None:
        """Nothing can be fetched from it for now. Pauses grow, and the last one outlasts the run."""
        has_tries = self.errors_in_row < schedule.tries
        wait = schedule.try_delay * 2**self.errors_in_row if has_tries else DAY
        self.error, self.errors_in_row, self.failures = error, self.errors_in_row + 1, self.failures + 1
        self.next_request_time = max(self.next_request_time, self.paused_until)  # what the server asked for stays
        self.paused_until, self.pause_run = max(now + wait, self.paused_until), run


def retry_after(value: str, now: float) -> float | None:
    """The time that a Retry-After header names, in seconds or as a date."""
    value = value.strip()
    try:
        if value[:1].isdigit() and " " not in value:
            wait = float(value)
        else:
            date = parsedate_to_datetime(value)
            wait = date.replace(tzinfo=date.tzinfo or UTC).timestamp() - now
    except (ValueError, OverflowError):
        return None
    return now + min(wait, MAX_RETRY_AFTER) if wait > 0 else None
