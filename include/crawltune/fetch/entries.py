"""A URL on its way through a fetch task, and what came of it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from crawltune.fetch.http.response import Response
from crawltune.model.failure import Failure, FailureKind
from crawltune.model.fetching import Attempt, FetchEntry, Outcome
from crawltune.storage.archive.attempts import Loaded
from crawltune.storage.archive.warc import Header

OUT_OF_TIME = "the round's time was up (fetcher.timelimit.mins)"


class Queued(FetchEntry):
    position: int | None = None  # its row in the fetch list; a retry and a redirect's target have none
    redirect_to: str | None = None  # where the table says that it led
    cookies: str = ""  # those that it was asked with
    followed: int = 0  # redirects that led to it at once
    is_repeated: bool = False  # it was asked for again, with a cookie that a redirect handed out
    got_cookie: bool = False  # from one of the redirects that led to it
    steps: int = 0  # how many further pages of its listing may be fetched at once
    step: int = 0  # and how many have been, up to this one


class NextPage(NamedTuple):
    url: str
    cash: float


def next_in_chain(attempt: Attempt) -> Queued | None:
    if not (url := attempt.next_page):
        return None
    return Queued(
        url, attempt.host, attempt.next_cash, hops=attempt.hops + 1, steps=attempt.steps - 1, step=attempt.step + 1
    )


@dataclass
class Browsing:
    """What a page did in the browser."""

    seconds: float = 0.0
    is_done: bool = False  # it neither hung nor crashed
    shown_url: str | None = None
    led_to: list[str] = field(default_factory=list)
    assets: list[str] = field(default_factory=list)
    missed: list[str] = field(default_factory=list)
    data: list[Loaded] = field(default_factory=list)  # only for a replay
    turned_away: set[str] = field(default_factory=set)  # its requests that asked for a login, without their queries
    got_data: bool = False  # from the site of the login
    reloads: bool = False  # with a cookie that its script has set


@dataclass(slots=True)
class Result:
    outcome: Outcome
    error: str | None = None
    kind: FailureKind | None = None
    response: Response | None = None
    seconds: float | None = None
    not_before: float | None = None
    fingerprint: str | None = None
    original: Header | None = None  # the stored response that a 304 confirms
    browsing: Browsing | None = None
    next_page: NextPage | None = None

    @classmethod
    def failed(cls, failure: Failure, outcome: Outcome = Outcome.RETRY, seconds: float | None = None) -> Result:
        return cls(outcome, failure.text, failure.kind, seconds=seconds)
