"""Counts and times as phrases."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import UTC, datetime

from crawltune.model.fetching import Outcome

_OUTCOMES = {
    Outcome.SUCCESS: "fetched",
    Outcome.NOTMODIFIED: "not modified",
    Outcome.REDIRECT: "redirected",
    Outcome.GONE: "gone",
    Outcome.BLOCKED: "blocked",
    Outcome.RETRY: "failed",
    Outcome.DEFERRED: "deferred",
}


def outcomes_in_words(counts: Mapping[str, int] | Mapping[Outcome, int]) -> str:
    return (
        ", ".join(f"{counts[key]:,} {word}" for key, word in _OUTCOMES.items() if counts.get(key)) or "nothing fetched"
    )


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def iso_time(seconds: float | None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


def plain_time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S} UTC"


def duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"


def printable(text: str) -> str:
    """Crawled text must not steer a terminal."""
    return text if text.isprintable() else "".join(each if each.isprintable() else " " for each in text)
