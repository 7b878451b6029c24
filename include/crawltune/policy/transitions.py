"""What one fetch does to a row of the `webpage` table. Each rule returns a new Page."""

from __future__ import annotations

from copy import copy

from msgspec.structs import replace

from crawltune.model.fetching import Outcome
from crawltune.model.page import LIVE, Page, Status
from crawltune.model.parsed import FetchEvent, Note
from crawltune.model.values import DAY
from crawltune.policy.outcomes import may_pass_soon
from crawltune.policy.schedule import Schedule
from crawltune.urls.normalize import host_of

# Where the last good copy lies, and what is known of it. Only a success replaces these.
# fmt: off
COPY_COLUMNS = (
    "signature", "content_type", "warc_file", "warc_offset", "text_file", "text_row",
    "etag", "last_modified", "canonical", "noindex", "sitemap", "truncated", "fields_hash", "rendered", "shell",
)
# fmt: on


def is_unchanged(signature_of_live_copy: str | None, signature: str | None) -> bool:
    return signature is not None and signature == signature_of_live_copy


def _with_copy(page: Page, event: FetchEvent) -> Page:
    return replace(page, **{name: getattr(event, name) for name in COPY_COLUMNS})


def _after_failure(page: Page, event: FetchEvent, schedule: Schedule) -> Page:
    if page.tries < schedule.tries and may_pass_soon(event.failure_kind):
        return replace(page, tries=page.tries + 1, next_fetch_time=event.time + schedule.retry_wait(page.tries))
    runs = page.failed_runs + 1
    is_gone = runs >= schedule.failed_runs or page.status == Status.GONE
    wait = schedule.gone_interval if is_gone else min(schedule.run_delay * 4 ** (runs - 1), schedule.gone_interval)
    status = Status.GONE if is_gone else page.status
    return replace(page, status=status, tries=0, failed_runs=runs, next_fetch_time=event.time + wait)


def _found(page: Page, event: FetchEvent, schedule: Schedule) -> Page:
    """The page is there: the server sent it, or said that the stored copy is current."""
    was_sent = event.outcome == Outcome.SUCCESS
    was_live = page.status in LIVE
    same = was_live and (not was_sent or bool(event.same_content) or is_unchanged(page.signature, event.signature))
    new = _with_copy(page, event) if was_sent else copy(page)
    if was_live and not page.fixed_interval:
        new.fetch_interval = schedule.adapted(page.fetch_interval, changed=not same)
    if new.sitemap and not page.fixed_interval:
        is_quiet_feed = same and page.feed and (page.hops or 0) > 1  # and no seed names it
        daily = min(new.fetch_interval, schedule.sitemap_interval)
        new.fetch_interval = schedule.of_quiet_feed(page.fetch_interval) if is_quiet_feed else daily
    new.content_signature = (page.content_signature or page.signature) if same else None
    if same and new.fields_hash != page.fields_hash:  # other selectors have read the same page
        new.parse_time = event.time
    new.status = Status.NOTMODIFIED if same else Status.FETCHED
    new.redirect_to = None
    new.next_fetch_time = schedule.revisit(event.time, new.fetch_interval)
    if not same:
        new.change_time = event.time
        new.duplicate_of = None
    if not was_live:
        new.first_copy_time = event.time
    return new


def _after_answer(page: Page, event: FetchEvent, schedule: Schedule) -> Page:
    match event.outcome:
        case Outcome.REDIRECT:
            revisit = schedule.revisit(event.time, page.fetch_interval)
            return replace(page, status=Status.REDIRECT, redirect_to=event.redirect_to, next_fetch_time=revisit)
        case Outcome.GONE:
            revisit = event.time + schedule.gone_interval
            return replace(page, status=Status.GONE, redirect_to=None, next_fetch_time=revisit)
        case Outcome.BLOCKED:
            # Looking again costs no request, and robots.txt is cached for a day.
            revisit = event.not_before or schedule.revisit(event.time, min(page.fetch_interval, DAY))
            return replace(page, status=Status.BLOCKED, redirect_to=None, next_fetch_time=revisit)
    return _found(page, event, schedule)


def after_fetch(page: Page, event: FetchEvent, run: int, schedule: Schedule) -> Page:
    """`cash` may go below 0 here: a redirect's target passes on a share that the same update then adds."""
    if event.outcome == Outcome.DEFERRED:
        # It stays due, whatever made it so: that is how a host is looked at again after a bad day.
        due = min(page.next_fetch_time, event.time)
        has_own_reason = page.status in (Status.GONE, Status.BLOCKED)
        return (
            page
            if page.tries
            else replace(page, error=page.error if has_own_reason else event.error, next_fetch_time=due)
        )
    is_stray_304 = event.outcome == Outcome.NOTMODIFIED and page.status not in LIVE
    if event.outcome == Outcome.RETRY or is_stray_304:
        new = _after_failure(page, event, schedule)
    else:
        new = _after_answer(page, event, schedule)
        new.tries = new.failed_runs = 0
    new.run = run
    new.error = "HTTP 304, although no copy was offered" if is_stray_304 else event.error
    if event.outcome == Outcome.REDIRECT and page.status == Status.REDIRECT and page.tries and page.run == run:
        new.error = new.error or "it still redirects when it is asked again"
    new.http_status = event.http_status
    new.cash = page.cash - event.cash_passed
    if event.outcome != Outcome.BLOCKED:
        new.fetch_time = event.time
    new.held = None
    if page.status in LIVE and new.status not in LIVE:
        new.change_time = event.time
        new.duplicate_of = None
    if new.status in (Status.GONE, Status.REDIRECT) and page.sitemap and page.signature and not page.feed:
        # It is often all that a daily run asks for, so nothing tells its loss from a bad day. The wait doubles.
        wait = max(schedule.sitemap_interval, event.time - (new.change_time or event.time))
        new.next_fetch_time = min(new.next_fetch_time, event.time + wait)
    return new


def after_reparse(page: Page, event: FetchEvent, now: float) -> Page:
    """A stored response was read again. Status, score and schedule stay."""
    if event.outcome == Outcome.SUCCESS:
        error = page.error if page.tries or page.failed_runs else event.error
        return replace(_with_copy(page, event), error=error, parse_time=now)
    if event.outcome == Outcome.REDIRECT:
        return replace(page, redirect_to=event.redirect_to, error=event.error)
    return page


def _is_led_back(page: Page, note: Note, run: int) -> bool:
    """It redirected to another host in this run, and a later redirect returns. That may have handed out a cookie."""
    is_later = (note.redirects or 0) >= max(2, page.redirects or 0)
    if not (is_later and page.status == Status.REDIRECT and page.run == run and page.redirect_to) or page.error:
        return False
    return host_of(page.redirect_to) != host_of(page.url)


def after_note(page: Page, note: Note, run: int, due_from: float, *, is_new: bool) -> Page:
    """What another page tells of this one: that it is a sitemap, a redirect's target, or was modified at some time."""
    new = copy(page)
    is_page = page.signature and not page.sitemap  # a dead feed often redirects to the home page
    if note.sitemap and not is_page:
        new.sitemap = min(note.sitemap, page.sitemap or note.sitemap)
        new.feed = bool(note.feed and (page.feed or not page.sitemap) and not page.seed)
        new.rejected = None
    if note.look_again and page.status in (Status.GONE, Status.REDIRECT) and page.run != run:
        new.next_fetch_time = min(page.next_fetch_time, due_from)
    if _is_led_back(page, note, run):
        new.tries, new.next_fetch_time = 1, due_from  # as a retry, which this run may still make
    if is_new and note.asset:
        new.asset = True
    if is_new and note.redirects is not None:
        new.redirects = note.redirects
    if (modified := note.modified) is not None:
        # Against the sitemap's own earlier word, where there is one: its clock may be off, or its dates bare.
        listed = page.listed_time
        fetched = page.fetch_time or due_from
        if listed is not None and listed > fetched + DAY and modified != listed:
            listed = None  # it was in the future, and has been corrected
        if page.status in (*LIVE, Status.GONE) and page.run != run and modified > (listed or fetched):
            new.next_fetch_time = min(page.next_fetch_time, due_from)
        new.listed_time = max(modified, listed or modified)
    return new
