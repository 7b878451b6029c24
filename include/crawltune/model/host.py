"""A host's state, which outlives the round in the `host` table."""

from msgspec import Struct, field

from crawltune.model.values import Int32, Time


class Host(Struct, gc=False):
    host: str
    seed: bool = False  # a seed names it, so its address may be private
    in_scope: bool = False
    robots: str = "{}"  # JSON: for each origin, the text of its robots.txt and when it was fetched
    next_request_time: Time = 0.0
    paused_until: Time = 0.0
    pause_run: Int32 | None = None  # the run that a pause is limited to; None if the server asked for it
    error: str | None = None
    errors_in_row: Int32 = 0
    delay: float = 0.0
    latency: float | None = None
    successes: int = 0
    failures: int = 0
    denials: int = 0
    bytes: int = 0
    failure_kinds: str = "{}"  # JSON: a count for each kind
    streak: Int32 = 0  # URLs in a row whose first attempt failed
    backoff: float = 0.0  # added to the delay while it struggles
    pages: int = 0  # URLs that count against its budget
    cookies: str = "[]"
    signs_on: bool = False  # it hands out its cookie by way of another host
    outage: str | None = None  # what its stored pages answer, while it is in an outage
    outage_since: Time | None = None  # by the run's clock, as is the next
    outage_seen: Time | None = None
    outage_looks: Int32 = 0
    outage_fingerprint: str | None = field(default=None, name="outage_sign")
    outage_run: Int32 | None = None  # the last run that saw it,
    outage_round: Int32 | None = None  # and the last round
    outage_believed: bool = False
    session: str | None = None  # the cookies that came with credentials, encrypted
    renders: str = "{}"  # JSON: for each folder, what rendering its pages has brought
    cookie_domain: str | None = None  # its registered domain, if it holds cookies that other hosts of that share
    outage_partial: bool = False  # some pages answer as usual, so all are still asked for
    outage_notice: str | None = None  # the words that its pages show in their place
    homes: str | None = None  # the places on it to which seeds redirect, separated by spaces
    dates_checked: float = 0.0  # visits that followed a newer date in a sitemap or a feed; the latest count most
    dates_true: float = 0.0  # those of them that found a change
    edit_time: Time | None = None  # when many of its pages last changed at once, by the run's clock


class HostProgress(Host):
    """A host as a running fetch has left it so far."""

    settled: int = 0  # listed URLs that are done
    failed: int = 0  # URLs whose last attempt failed or was refused,
    errors: dict[str, str] = {}  # and the first of those
