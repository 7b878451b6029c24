"""How a try ends."""

from __future__ import annotations

from crawltune.model.failure import FailureKind
from crawltune.model.fetching import Outcome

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


def may_pass_soon(kind: FailureKind | None) -> bool:
    """A certificate is not mended within seconds."""
    return kind != FailureKind.CERTIFICATE
