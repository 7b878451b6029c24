"""The rules that change a host's state."""

from __future__ import annotations

import json
from datetime import UTC
from email.utils import parsedate_to_datetime

from crawltune.model.failure import Failure, FailureKind
from crawltune.model.fetching import Attempt, Outcome
from crawltune.model.host import Host
from crawltune.model.values import DAY
from crawltune.policy.outcomes import may_pass_soon
from crawltune.policy.schedule import Schedule

MAX_RETRY_AFTER = DAY
_LATENCY_WEIGHT = 0.2  # of the newest response
_STRUGGLING = (FailureKind.TOO_MANY_REQUESTS, FailureKind.SERVER, FailureKind.TIMEOUT)
_SLOW_SECONDS = 1.0  # a longer response is a struggle too,
_SLOW_FACTOR = 4  # if it takes this many times the usual
_LEAST_BACKOFF = 0.1
_MOST_BACKOFF = 2.0
_BACKOFF_DELAYS = 4


def enter_run(host: Host, run: int) -> None:
    """A new run gives a host that failed in an earlier one a fresh start."""
    if host.pause_run not in (None, run):
        host.paused_until = 0.0
        host.pause_run = None
        host.errors_in_row = host.streak = 0


def count_failure(host: Host, failure: Failure) -> None:
    kinds = json.loads(host.failure_kinds)
    label = failure.kind.label
    host.error = failure.text
    host.failures += 1
    host.failure_kinds = json.dumps(kinds | {label: kinds.get(label, 0) + 1})


def count_attempt(host: Host, attempt: Attempt) -> None:
    host.bytes += attempt.bytes
    if attempt.outcome == Outcome.BLOCKED:
        host.denials += 1
    elif attempt.outcome in (Outcome.RETRY, Outcome.GONE):
        count_failure(host, Failure(attempt.failure_kind or FailureKind.PROTOCOL, attempt.error or ""))
    elif attempt.outcome != Outcome.DEFERRED:
        host.successes += 1
    if (seconds := attempt.seconds) is not None:
        host.latency = seconds if host.latency is None else host.latency + (seconds - host.latency) * _LATENCY_WEIGHT


def ask_to_wait(host: Host, until: float) -> None:
    if until > host.paused_until:
        host.paused_until = until
        host.pause_run = None


def asked_pause(host: Host) -> float:
    """Until when its server has asked not to be called. A snooze keeps that in `next_request_time`."""
    return max(host.paused_until if host.pause_run is None else 0.0, host.next_request_time - host.delay)


def pace(host: Host, kind: FailureKind | None, seconds: float, *, is_retry: bool) -> None:
    """Slow down while it struggles, and speed up as it recovers. A URL that fails again says nothing new."""
    is_slow = host.latency is not None and seconds > max(_SLOW_SECONDS, _SLOW_FACTOR * host.latency)
    if is_retry and kind and kind != FailureKind.TOO_MANY_REQUESTS:
        return
    if kind in _STRUGGLING or is_slow:
        most = max(_MOST_BACKOFF, _BACKOFF_DELAYS * host.delay)
        host.backoff = min(most, max(2 * host.backoff, host.delay, _LEAST_BACKOFF))
    elif host.backoff:
        host.backoff = host.backoff / 2 if host.backoff > _LEAST_BACKOFF else 0.0


def snooze(host: Host, failure: Failure, now: float, run: int, schedule: Schedule) -> None:
    """Nothing can be fetched from it for now. Snoozes grow, and the last one outlasts the run."""
    has_tries = host.errors_in_row < schedule.tries and may_pass_soon(failure.kind)
    wait = schedule.retry_wait(host.errors_in_row) if has_tries else DAY
    host.error = failure.text
    host.errors_in_row += 1
    host.streak = 0
    host.backoff = 0.0
    host.next_request_time = max(host.next_request_time, host.paused_until)  # what the server asked for stays
    host.paused_until = max(now + wait, host.paused_until)
    host.pause_run = run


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
