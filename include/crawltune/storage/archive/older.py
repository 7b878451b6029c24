"""Fills in what earlier releases did not store, for a round that one of them left open."""

from __future__ import annotations

from typing import TypeVar

from crawltune.model.failure import Failure, FailureKind
from crawltune.model.fetching import Attempt, Outcome
from crawltune.model.parsed import FetchEvent

T = TypeVar("T", Attempt, FetchEvent)
_BY_PREFIX = {"tls: bad certificate": FailureKind.CERTIFICATE} | {f"{kind}:": kind for kind in FailureKind}


def with_failure_kind(record: T) -> T:
    """They told a failure's kind only by its wording."""
    if record.error and not record.failure_kind and record.outcome in (Outcome.RETRY, Outcome.GONE):
        reason = record.error.removeprefix("robots.txt is unavailable: ")
        if reason.startswith("HTTP ") and reason[5:].isdigit():
            record.failure_kind = Failure.of_status(int(reason[5:])).kind
        else:
            record.failure_kind = next((kind for start, kind in _BY_PREFIX.items() if reason.startswith(start)), None)
    return record
