"""A row of the `check` table: a URL that a run asked for only to see whether links to it work."""

from enum import StrEnum

from msgspec import Struct

from crawltune.model.failure import FailureKind
from crawltune.model.fetching import Outcome
from crawltune.model.values import Int32, Time


class Verdict(StrEnum):
    BROKEN = "broken"
    UNCHECKED = "unchecked"  # we may not ask, or the answer is meant for robots only


class Check(Struct, gc=False):
    url: str
    host: str = ""
    due: Time | None = None  # from when the run asks for it. None: it is done
    tries: Int32 = 0
    via: str = ""  # the URLs whose redirects first led to it, separated by spaces. Hadoop's shuffle takes no list
    outcome: Outcome | None = None  # of its last attempt, as are the rest
    time: Time | None = None
    http_status: Int32 | None = None
    error: str | None = None
    failure_kind: FailureKind | None = None
    redirect_to: str | None = None
