"""The words for how a fetch ended, and for where a URL stands."""

from __future__ import annotations

from enum import StrEnum


class Status(StrEnum):
    UNFETCHED = "unfetched"
    FETCHED = "fetched"
    NOTMODIFIED = "notmodified"
    REDIRECT = "redirect"
    GONE = "gone"
    BLOCKED = "blocked"


class Outcome(StrEnum):
    SUCCESS = "success"
    NOTMODIFIED = "notmodified"
    REDIRECT = "redirect"
    GONE = "gone"
    BLOCKED = "blocked"  # a rule forbids the request
    RETRY = "retry"  # a failure that may pass
    DEFERRED = "deferred"  # not asked for, because of its host; the URL is charged nothing


LIVE = (Status.FETCHED, Status.NOTMODIFIED)
NO_ROBOTS = "robots.txt is unavailable: "
BAD_CERTIFICATE = "tls: bad certificate"
MAX_REDIRECTS = 20  # in a row, as in browsers


def outcome_of(http_status: int, has_location: bool) -> Outcome:
    if 200 <= http_status < 300 and http_status != 206:
        return Outcome.SUCCESS
    if http_status == 304:
        return Outcome.NOTMODIFIED
    if 300 <= http_status < 400 and has_location:
        return Outcome.REDIRECT
    if http_status in (206, 408, 425, 429) or not 200 <= http_status < 500:
        return Outcome.RETRY
    return Outcome.GONE


def failure_kind(error: str) -> str:
    """dns, refused, reset, timeout, tls, protocol, 429, 5xx or permanent, from a try's error."""
    reason = error.removeprefix(NO_ROBOTS)
    if not reason.startswith("HTTP "):
        return reason.partition(":")[0]
    if reason.startswith("HTTP 5"):
        return "5xx"
    return {"429": "429", "408": "timeout", "425": "reset", "206": "protocol"}.get(reason[5:8], "permanent")


def may_pass_soon(error: str | None) -> bool:
    """A certificate is not mended within seconds."""
    return not (error and error.removeprefix(NO_ROBOTS).startswith(BAD_CERTIFICATE))
