"""A URL on its way through a fetch task, and what came of it."""

from __future__ import annotations

from dataclasses import dataclass

from crawltune.fetch.response import Response
from crawltune.model.failure import Failure, FailureKind
from crawltune.model.fetching import FetchEntry, Outcome


class Queued(FetchEntry):
    position: int | None = None  # its row in the fetch list; a retry and a redirect's target have none
    redirect_to: str | None = None  # where the table says that it led
    cookies: str = ""  # those that it was asked with
    followed: int = 0  # redirects that led to it at once
    is_repeated: bool = False  # it was asked for again, with a cookie that a redirect handed out
    got_cookie: bool = False  # from one of the redirects that led to it


@dataclass(slots=True)
class Result:
    outcome: Outcome
    error: str | None = None
    kind: FailureKind | None = None
    response: Response | None = None
    seconds: float | None = None
    not_before: float | None = None
    sign: str | None = None

    @classmethod
    def failed(cls, failure: Failure, outcome: Outcome = Outcome.RETRY, seconds: float | None = None) -> Result:
        return cls(outcome, failure.text, failure.kind, seconds=seconds)
