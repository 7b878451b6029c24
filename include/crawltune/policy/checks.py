"""The link check's rules: when a URL is asked for again, and what its error means for the links to it."""

from __future__ import annotations

import re

import ada_url
from msgspec.structs import replace

from crawltune.model.check import Check, Verdict
from crawltune.model.failure import FailureKind
from crawltune.model.fetching import Attempt, Outcome
from crawltune.model.host import Host
from crawltune.policy.outcomes import MAX_REDIRECTS, may_pass_soon
from crawltune.policy.schedule import Schedule
from crawltune.urls.actions import acts
from crawltune.urls.normalize import RejectedError, host_of, normalize

PATIENCE = 30.0  # seconds for which a run waits for a retry or a paused host
WOULD_ACT = "not requested: it may act, as Log out, Delete and Unsubscribe do"
NOT_FOLLOWED = "redirect not followed: "
LOOP = "a redirect loop: "
CHALLENGE = "with a challenge for robots"
# A page's row keeps only the text of its error, which starts with its kind. What no pattern knows is not blamed.
_BROKEN = re.compile(
    rf"HTTP (?:404|410|[35]\d\d)\b(?!.*{CHALLENGE})|{LOOP}"
    r"|(?:dns|refused|reset|timeout|tls|protocol): (?!the proxy |.*http\.time\.limit)"
    rf"|{NOT_FOLLOWED}(?:it leads to itself|more than \d+ in a row|not a valid URL)"
)


def verdict_of(error: str, http_status: int | None) -> Verdict | None:
    """None if the server has sent the page, and only we have trouble with it."""
    if _BROKEN.match(error):
        return Verdict.BROKEN
    is_sent = http_status is not None and (200 <= http_status < 300 or http_status == 304)
    return None if is_sent and not error.startswith("HTTP ") else Verdict.UNCHECKED


def is_open_ended(error: str | None) -> bool:
    """Of a page that redirects: nothing is wrong with that, although the crawl may not have gone on."""
    return error is None or (error.startswith(NOT_FOLLOWED) and not _BROKEN.match(error))


def redirect_target(url: str, location: str) -> str:
    """Raises RejectedError."""
    try:
        absolute = ada_url.join_url(url, location)
    except ValueError:
        raise RejectedError("not a valid URL") from None
    return normalize(absolute)


def led_to(url: str, via: list[str]) -> Check:
    return Check(url, via=" ".join(via), error=WOULD_ACT if acts(url) else None)


def answer_of(attempt: Attempt, via: list[str]) -> Check:
    answer = Check(attempt.url, tries=attempt.tries, outcome=attempt.outcome, time=attempt.time)
    answer.http_status, answer.error, answer.failure_kind = attempt.http_status, attempt.error, attempt.failure_kind
    if attempt.outcome == Outcome.REDIRECT:
        try:
            if len(via) >= MAX_REDIRECTS:
                raise RejectedError(f"more than {MAX_REDIRECTS} in a row")
            answer.redirect_to = redirect_target(attempt.url, attempt.location or "")
        except RejectedError as reason:
            answer.error = f"{NOT_FOLLOWED}{reason}"
    return answer


def after_link(check: Check | None, link: Check) -> Check:
    """A page or a redirect leads to it. `link` has an error if it may not be followed."""
    if check is None or (link.error and check.outcome is None):
        state = Check(link.url, host_of(link.url), via=link.via)
        return replace(state, outcome=Outcome.BLOCKED, error=link.error) if link.error else replace(state, due=0.0)
    if check.outcome == Outcome.REDIRECT and not check.tries and link.url in link.via.split():
        return replace(check, tries=1, due=0.0)  # it may have sent us round for a cookie, which we now have
    return check


def after_answer(check: Check, answer: Check, host: Host, schedule: Schedule) -> Check:
    now = answer.time or 0.0
    new = replace(answer, host=check.host, via=check.via)
    if answer.outcome == Outcome.DEFERRED and not answer.failure_kind:  # its host is paused, and it was not tried
        may_wait = host.paused_until <= now + PATIENCE and not is_left_alone(host)
        has_failed = check.outcome == Outcome.RETRY and check.http_status != 503  # which asks for just this pause
        return replace(check if has_failed else new, due=host.paused_until if may_wait else None)
    if answer.outcome not in (Outcome.RETRY, Outcome.DEFERRED):
        return new
    # Without its robots.txt a URL is deferred, but a host that never gives any answer is dead.
    new.outcome = Outcome.DEFERRED if answer.failure_kind == FailureKind.PROXY else Outcome.RETRY
    wait = schedule.retry_wait(answer.tries)
    if answer.tries < schedule.tries and may_pass_soon(answer.failure_kind) and wait <= PATIENCE:
        return replace(new, tries=answer.tries + 1, due=now + wait)
    return new


def is_left_alone(host: Host) -> bool:
    """In an outage, only the crawl's probes may ask it."""
    return bool(host.outage) and not (host.outage_partial or host.outage_believed)


def loops_in(redirects: dict[str, str]) -> dict[str, list[str]]:
    """For each URL that redirects lead back to, the way from it to itself."""
    loops: dict[str, list[str]] = {}
    seen = set[str]()
    for url in redirects:
        way = []
        while url in redirects and url not in seen:
            seen.add(url)
            way.append(url)
            url = redirects[url]
        ring = way[way.index(url) :] if url in way else []
        loops |= {each: [*ring[place:], *ring[:place], each] for place, each in enumerate(ring)}
    return loops
