"""What a fetch is asked for, and what it records."""

from enum import StrEnum

from msgspec import Struct, field

from crawltune.model.failure import FailureKind
from crawltune.model.values import Int32, Time


class Outcome(StrEnum):
    SUCCESS = "success"
    NOTMODIFIED = "notmodified"
    REDIRECT = "redirect"
    GONE = "gone"
    BLOCKED = "blocked"  # a rule forbids the request
    RETRY = "retry"  # a failure that may pass
    DEFERRED = "deferred"  # not asked for, because of its host; the URL is charged nothing


class FetchEntry(Struct, gc=False):
    """A row of a fetch list."""

    url: str
    host: str
    cash: float = 0.0
    seed: bool = False
    hops: Int32 = 0
    tries: Int32 = 0
    signature: str | None = None  # this and the next two are those of the live copy, if any
    etag: str | None = None
    last_modified: str | None = None
    sitemap: Int32 | None = None
    redirects: Int32 | None = None
    refetch: bool = False  # a copy or a redirect is stored
    is_new: bool = True  # it was never tried
    host_rank: int | None = field(default=None, name="turn")  # its place in its host's queue
    queue: str | None = None  # if hosts share queues
    feed: bool = False
    copy_file: str | None = None  # where the live copy's response lies
    copy_offset: int | None = None
    asset: bool = False
    failed_runs: Int32 = 0
    text_file: str | None = None  # and where its text lies
    text_row: int | None = None


class Attempt(Struct, gc=False, omit_defaults=True):
    """One attempt, as the journal holds it."""

    url: str
    host: str
    cash: float
    seed: bool
    hops: Int32
    tries: Int32
    refetch: bool
    is_new: bool
    outcome: Outcome
    time: Time
    bytes: int
    truncated: bool
    host_delay: float
    sitemap: Int32 | None = None
    redirects: Int32 | None = None
    old_signature: str | None = None
    position: int | None = None  # its row in the fetch list; a retry and a redirect's target have none
    seconds: float | None = None  # None if no request was made
    http_status: Int32 | None = None
    error: str | None = None
    failure_kind: FailureKind | None = None
    location: str | None = None
    not_before: Time | None = None
    host_paused_until: Time | None = None
    sitemaps: list[str] | None = None  # those that a robots.txt named just before
    warc_offset: int | None = None
    warc_length: int | None = None
    feed: bool = False
    copy_file: str | None = None
    copy_offset: int | None = None
    fingerprint: str | None = field(default=None, name="sign")  # of a stored page's answer: equal if they look alike
    asset: bool = False
    signed_in: bool = False  # its host has credentials
    copy_time: Time | None = None  # of a 304: the date of the response that its record refers to
    more_records: Int32 = 0  # that follow its own, and belong to it: the rendered page, and the data that it loaded
    was_in_browser: bool = False  # even if that added nothing
    shown_url: str | None = None  # where its scripts moved the address bar
    led_to: list[str] | None = None  # where they tried to go
    missed: list[str] | None = None  # the scripts and data that they did not get
    loaded: list[str] | None = None  # the assets that they asked for
    text_file: str | None = None  # of the live copy
    text_row: int | None = None
    step: Int32 = 0  # how many `rel=next` links have led to it at once, from a listed page
    next_page: str | None = None  # the one that follows it so,
    next_cash: float = 0.0  # with about this share,
    steps: Int32 = 0  # and how many may, that one included

    @property
    def is_charged(self) -> bool:
        """Whether it counts against its host's budget."""
        has_own_turn = self.position is not None or (self.step > 0 and not self.redirects)
        is_first = self.is_new and has_own_turn and self.seconds is not None
        return is_first and not self.asset and (self.feed or not self.sitemap)
