"""A host's state, which outlives the round in the `host` table, and the rules that change it."""

from __future__ import annotations

import json
from dataclasses import dataclass, fields
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any

from crawltune.policy.outcomes import Outcome, failure_kind, may_pass_soon
from crawltune.policy.schedule import Schedule
from crawltune.settings.table import DAY

MAX_RETRY_AFTER = DAY
_LATENCY_WEIGHT = 0.2  # of the newest response
_STRUGGLING = ("429", "5xx", "timeout")
_SLOW_SECONDS, _SLOW_FACTOR = 1.0, 4  # a response this long, and this many times the usual, is a struggle too
_LEAST_BACKOFF, _MOST_BACKOFF, _BACKOFF_DELAYS = 0.1, 2.0, 4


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
    failure_kinds: str = "{}"  # JSON: a count for each kind
    streak: int = 0  # URLs in a row whose first try failed
    backoff: float = 0.0  # added to the delay while it struggles
    pages: int = 0  # URLs that count against its budget
    cookies: str = "[]"

    @classmethod
    def from_row(cls, row: dict[str, Any]) -> Host:
        return cls(**{name: value for name, value in row.items() if value is not None})

    def to_row(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def enter(self, run: int) -> None:
        """A new run gives a host that failed in an earlier one a fresh start."""
        if self.pause_run not in (None, run):
            self.paused_until, self.pause_run, self.errors_in_row, self.streak = 0.0, None, 0, 0

    def _note_error(self, error: str) -> None:
        kinds, kind = json.loads(self.failure_kinds), failure_kind(error)
        self.error, self.failures = error, self.failures + 1
        self.failure_kinds = json.dumps(kinds | {kind: kinds.get(kind, 0) + 1})

    def count(self, outcome: str, seconds: float | None, size: int, error: str | None) -> None:
        self.bytes += size
        if outcome == Outcome.BLOCKED:
            self.denials += 1
        elif outcome in (Outcome.RETRY, Outcome.GONE):
            self._note_error(error or "")
        elif outcome != Outcome.DEFERRED:
            self.successes += 1
        if seconds is not None:
            self.latency = (
                seconds if self.latency is None else self.latency + (seconds - self.latency) * _LATENCY_WEIGHT
            )

    def ask_to_wait(self, until: float) -> None:
        if until > self.paused_until:
            self.paused_until, self.pause_run = until, None

    def pace(self, error: str | None, seconds: float, *, is_retry: bool) -> None:
        """Slow down while it struggles, and speed up as it recovers. A URL that fails again says nothing new."""
        kind = error and failure_kind(error)
        is_slow = self.latency is not None and seconds > max(_SLOW_SECONDS, _SLOW_FACTOR * self.latency)
        if is_retry and kind and kind != "429":
            return
        if kind in _STRUGGLING or is_slow:
            most = max(_MOST_BACKOFF, _BACKOFF_DELAYS * self.delay)
            self.backoff = min(most, max(2 * self.backoff, self.delay, _LEAST_BACKOFF))
        elif self.backoff:
            self.backoff = self.backoff / 2 if self.backoff > _LEAST_BACKOFF else 0.0

    def snooze(self, now: float, run: int, schedule: Schedule) -> None:
        """Nothing can be fetched from it for now. Snoozes grow, and the last one outlasts the run."""
        has_tries = self.errors_in_row < schedule.tries and may_pass_soon(self.error)
        wait = schedule.retry_wait(self.errors_in_row) if has_tries else DAY
        self.errors_in_row, self.streak, self.backoff = self.errors_in_row + 1, 0, 0.0
        self.next_request_time = max(self.next_request_time, self.paused_until)  # what the server asked for stays
        self.paused_until, self.pause_run = max(now + wait, self.paused_until), run

    def fail(self, error: str, now: float, run: int, schedule: Schedule) -> None:
        self._note_error(error)
        self.snooze(now, run, schedule)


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
