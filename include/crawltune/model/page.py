"""The rows of the `webpage`, `template` and `link` tables. docs/storage.md says what each column means."""

from enum import StrEnum

from msgspec import Struct

from crawltune.model.values import Int32, Time


class Status(StrEnum):
    UNFETCHED = "unfetched"
    FETCHED = "fetched"
    NOTMODIFIED = "notmodified"
    REDIRECT = "redirect"
    GONE = "gone"
    BLOCKED = "blocked"


class Loss(StrEnum):
    """What a stored page has answered in its place. It stays live until that is confirmed."""

    MISSING = "missing"  # 404 or 410
    MOVED = "moved"  # a redirect
    FORBIDDEN = "forbidden"  # by robots.txt
    GUARDED = "guarded"  # its address is private
    REFUSED = "refused"  # any other 4xx
    FAILED = "failed"  # a failure that may pass


class Hint(StrEnum):
    """A reason to think that a page has changed, other than the time since its last visit."""

    DATE = "date"  # a sitemap or a feed gives it a newer one
    EDIT = "edit"  # many pages of its host have changed at once
    LEAD = "lead"  # it is a list, and a list that links to it has brought new pages


LIVE = (Status.FETCHED, Status.NOTMODIFIED)


class Page(Struct, gc=False):
    url: str
    host: str = ""
    url_hash: int = 0
    status: Status = Status.UNFETCHED
    score: float = 0.0
    cash: float = 0.0
    seed: bool = False
    hops: Int32 | None = None
    metadata: str | None = None
    fetch_time: Time | None = None
    next_fetch_time: Time = 0.0
    change_time: Time | None = None
    fetch_interval: float = 0.0
    run: Int32 | None = None
    tries: Int32 = 0
    failed_runs: Int32 = 0
    http_status: Int32 | None = None
    error: str | None = None
    redirect_to: str | None = None
    duplicate_of: str | None = None
    signature: str | None = None
    content_type: str | None = None
    warc_file: str | None = None
    warc_offset: int | None = None
    text_file: str | None = None
    text_row: int | None = None
    etag: str | None = None
    last_modified: str | None = None
    canonical: str | None = None
    noindex: bool | None = None
    first_copy_time: Time | None = None
    listed_time: Time | None = None
    fixed_interval: bool | None = None
    sitemap: Int32 | None = None
    redirects: Int32 | None = None
    parse_time: Time | None = None
    truncated: bool | None = None
    feed: bool | None = None
    content_signature: str | None = None
    held: str | None = None
    rejected: bool | None = None
    respelled: str | None = None
    fields_hash: int | None = None
    rendered: bool | None = None
    shell: bool | None = None
    asset: bool | None = None
    url_key: int | None = None
    own_interval: float | None = None
    closer: bool | None = None
    loss: Loss | None = None
    failing_since: Time | None = None
    debut_time: Time | None = None
    revise_time: Time | None = None
    found_on: int | None = None
    found_later: bool | None = None
    watch_until: Time | None = None
    visit_time: Time | None = None
    changes_seen: float | None = None
    time_watched: float | None = None
    prior_rate: float | None = None
    expected: float | None = None
    hint: Hint | None = None
    doubt: float | None = None


class Template(Struct, gc=False):
    """Lines that most pages of a host share. They hold for its copies from `round` on, beside any earlier ones."""

    host: str
    round: Int32
    lines: list[int]  # a hash of each with its place in the page
    run: Int32 | None = None  # if a recrawl has found them: which one,
    notice: str | None = None  # and the longest of them
    retired: list[int] | None = None  # earlier lines that the site no longer has


class Link(Struct, gc=False):
    url: str  # the target
    source: str
    anchor: str
    round: Int32
