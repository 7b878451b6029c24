"""How an attempt ends."""

from __future__ import annotations

from crawltune.model.failure import FailureKind
from crawltune.model.fetching import Outcome

MAX_REDIRECTS = 20  # in a row, as in browsers
MISSING = (404, 410)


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


def says_not_now(http_status: int, *, is_empty: bool, has_copy: bool, asks_to_wait: bool) -> bool:
    """An answer that only says "not now", as firewalls send them: a 202 challenge, or a refusal with Retry-After."""
    if http_status == 202:
        return is_empty or has_copy
    return asks_to_wait and 400 <= http_status < 500 and http_status not in MISSING


def may_pass_soon(kind: FailureKind | None) -> bool:
    """A certificate or a password is not mended within seconds, a stream does not end, and a script hangs again."""
    return kind not in (
        FailureKind.CERTIFICATE,
        FailureKind.STREAM,
        FailureKind.BROWSER,
        FailureKind.LOGIN,
        FailureKind.DENIED,
        FailureKind.NOTICE,
    )
