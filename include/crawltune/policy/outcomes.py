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
