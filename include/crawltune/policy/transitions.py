"""What one fetch does to a row of the `webpage` table. Each rule returns a new Page."""

from __future__ import annotations

from copy import copy

from msgspec.structs import replace

from crawltune.model.failure import FailureKind
from crawltune.model.fetching import Outcome
from crawltune.model.page import LIVE, Hint, Loss, Page, Status
from crawltune.model.parsed import FetchEvent, Note
from crawltune.model.values import DAY
from crawltune.policy.hints import MOST_DOUBT, SAY
from crawltune.policy.outcomes import MISSING, may_pass_soon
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


def _gone(page: Page, looks: int, now: float, schedule: Schedule) -> Page:
    revisit = max(now, schedule.clock) + schedule.gone_wait(looks)
    return replace(page, status=Status.GONE, redirect_to=None, tries=0, failed_runs=looks, next_fetch_time=revisit)


def _pending(page: Page, event: FetchEvent, loss: Loss | None, schedule: Schedule) -> Page:
    """It keeps its copy, and is asked for again within a day. See `losses`."""
    runs = page.failed_runs + 1
    now = max(event.time, schedule.clock)
    return replace(
        page,
        loss=loss,
        failing_since=loss and min(page.failing_since or now, now),
        redirect_to=event.redirect_to,
        tries=0,
        failed_runs=runs,
        next_fetch_time=event.not_before or event.time + min(schedule.run_wait(runs), max(DAY, schedule.run_delay)),
    )


def _redirects(page: Page) -> bool:
    return page.status == Status.REDIRECT or page.loss == Loss.MOVED


def _is_stored(page: Page) -> bool:
    return page.status in LIVE and not page.sitemap


def _after_failure(page: Page, event: FetchEvent, schedule: Schedule) -> Page:
    if page.tries < schedule.tries and may_pass_soon(event.failure_kind):
        return replace(page, tries=page.tries + 1, next_fetch_time=event.time + schedule.retry_wait(page.tries))
    if _is_stored(page):
        return _pending(page, event, Loss.FAILED, schedule)
    runs = page.failed_runs + 1
    if runs >= schedule.failed_runs or page.status == Status.GONE:
        return _gone(page, runs, event.time, schedule)
    return replace(page, tries=0, failed_runs=runs, next_fetch_time=event.time + schedule.run_wait(runs))


def _found(page: Page, event: FetchEvent, schedule: Schedule) -> Page:
    """The page is there: the server sent it, or said that the stored copy is current."""
    was_sent = event.outcome == Outcome.SUCCESS
    was_live = page.status in LIVE
    is_same_body = is_unchanged(page.signature, event.signature)
    same = was_live and (not was_sent or bool(event.same_content) or (is_same_body and event.same_reading is None))
    new = _with_copy(page, event) if was_sent else copy(page)
    if was_live and not page.fixed_interval:
        new.fetch_interval = schedule.adapted(page.fetch_interval, changed=not same)
    if new.sitemap and not page.fixed_interval:
        is_quiet_feed = same and page.feed and (page.hops or 0) > 1  # and no seed names it
        daily = min(new.fetch_interval, schedule.sitemap_interval)
        new.fetch_interval = schedule.of_quiet_feed(page.fetch_interval) if is_quiet_feed else daily
    new.content_signature = (page.content_signature or page.signature) if same else None
    if new.fields_hash != page.fields_hash if same else was_live and is_same_body:  # it has been read otherwise
        new.parse_time = event.time
    new.status = Status.NOTMODIFIED if same else Status.FETCHED
    new.redirect_to = new.loss = new.failing_since = None
    new.failed_runs = 0
    new.next_fetch_time = schedule.revisit(event.time, new.fetch_interval)
    if not same:
        new.change_time = event.time
        new.duplicate_of = None
    if not was_live:
        new.first_copy_time = event.time
    return new


def _loss_of(event: FetchEvent) -> Loss | None:
    """A site that asks for a slower pace has lost nothing, however long it asks."""
    if event.outcome == Outcome.GONE:
        return Loss.MISSING if event.http_status in MISSING else Loss.REFUSED
    if event.outcome == Outcome.REDIRECT:
        return Loss.MOVED
    if event.failure_kind == FailureKind.CRAWL_DELAY:
        return None
    return Loss.GUARDED if event.failure_kind == FailureKind.ADDRESS else Loss.FORBIDDEN


def _redirected(page: Page, now: float, schedule: Schedule) -> Page:
    return replace(
        page, status=Status.REDIRECT, failed_runs=0, next_fetch_time=schedule.revisit(now, page.fetch_interval)
    )


def _blocked(page: Page, now: float, schedule: Schedule) -> Page:
    """Looking again costs no request, and robots.txt is cached for a day."""
    revisit = schedule.revisit(now, min(page.fetch_interval, DAY))
    return replace(page, status=Status.BLOCKED, redirect_to=None, failed_runs=0, next_fetch_time=revisit)


def _after_answer(page: Page, event: FetchEvent, schedule: Schedule) -> Page:
    if event.outcome in (Outcome.SUCCESS, Outcome.NOTMODIFIED):
        return _found(page, event, schedule)
    if _is_stored(page):
        return _pending(page, event, _loss_of(event), schedule)
    if event.outcome == Outcome.REDIRECT:
        return replace(_redirected(page, event.time, schedule), redirect_to=event.redirect_to)
    if event.outcome == Outcome.GONE:
        return _gone(page, page.failed_runs + 1 if page.status == Status.GONE else 1, event.time, schedule)
    blocked = _blocked(page, event.time, schedule)
    return replace(blocked, next_fetch_time=event.not_before or blocked.next_fetch_time)


def after_confirming(page: Page, now: float, schedule: Schedule) -> Page:
    """Its loss counts from now on."""
    asked = page.fetch_time or now
    if page.loss == Loss.MOVED:
        new = _redirected(page, asked, schedule)
    elif page.loss in (Loss.FORBIDDEN, Loss.GUARDED):
        new = _blocked(page, asked := now, schedule)
    else:
        new = _gone(page, page.failed_runs, asked, schedule)
    return replace(new, loss=None, failing_since=None, change_time=asked, duplicate_of=None)


def after_fetch(page: Page, event: FetchEvent, run: int, schedule: Schedule) -> Page:
    """`cash` may go below 0 here: a redirect's target passes on a share that the same update then adds."""
    if event.outcome == Outcome.DEFERRED:
        # It stays due, whatever made it so: that is how a host is looked at again after an outage.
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
        new.tries = 0
    new.run = run
    new.error = "HTTP 304, although no copy was offered" if is_stray_304 else event.error
    if event.outcome == Outcome.REDIRECT and _redirects(page) and page.tries and page.run == run:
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
        # It is often all that a daily run asks for, so nothing tells its loss from an outage. The wait doubles.
        wait = max(schedule.sitemap_interval, event.time - (new.change_time or event.time))
        new.next_fetch_time = min(new.next_fetch_time, event.time + wait)
    return new


def after_reparse(page: Page, event: FetchEvent, now: float) -> Page:
    """A stored response was read again. Status, score and schedule stay."""
    is_its_copy = page.signature in (None, event.signature) or page.warc_file == event.warc_file
    if event.outcome == Outcome.SUCCESS and is_its_copy:
        error = page.error if page.tries or page.failed_runs or page.status not in LIVE else event.error
        return replace(_with_copy(page, event), error=error, parse_time=page.parse_time if event.same_reading else now)
    if event.outcome == Outcome.REDIRECT and _redirects(page):
        return replace(page, redirect_to=event.redirect_to, error=event.error)
    return page


def _is_led_back(page: Page, note: Note, run: int) -> bool:
    """It redirected to another host in this run, and a later redirect returns. That may have handed out a cookie."""
    is_later = (note.redirects or 0) >= max(2, page.redirects or 0)
    if not (is_later and _redirects(page) and page.run == run and page.redirect_to) or page.error:
        return False
    return host_of(page.redirect_to) != host_of(page.url)


def _with_date(page: Page, modified: float, run: int, due_from: float, precision: float) -> Page:
    """Against the sitemap's own earlier word, where there is one: its clock may be off, or its dates bare."""
    listed = page.listed_time
    fetched = page.fetch_time or due_from
    if listed is not None and listed > fetched + DAY and modified != listed:
        listed = None  # it was in the future, and has been corrected
    new = replace(page, listed_time=max(modified, listed or modified))
    if page.status in (*LIVE, Status.GONE) and page.run != run and modified > (listed or fetched):
        if _is_stored(page) and precision >= (page.doubt or 0.0):
            new.hint, new.doubt = Hint.DATE, precision
        if precision >= SAY or not _is_stored(page):
            new.next_fetch_time = min(page.next_fetch_time, due_from)
    return new


def after_note(
    page: Page, note: Note, run: int, due_from: float, *, is_new: bool, precision: float = MOST_DOUBT
) -> Page:
    """What another page tells of this one: that it is a sitemap, a redirect's target, or was modified at some time.

    `precision` is the chance that a newer date of this host's is true.
    """
    new = copy(page)
    was_page = page.signature and not page.sitemap  # a dead feed often redirects to the home page
    if note.sitemap and not was_page:
        new.sitemap = min(note.sitemap, page.sitemap or note.sitemap)
        new.feed = bool(note.feed and (page.feed or not page.sitemap) and not page.seed)
        new.rejected = None
    if note.look_again and (page.loss or page.status in (Status.GONE, Status.REDIRECT)) and page.run != run:
        new.next_fetch_time = min(page.next_fetch_time, due_from)
    if _is_led_back(page, note, run):
        new.tries, new.next_fetch_time = 1, due_from  # as a retry, which this run may still make
    if is_new and note.asset:
        new.asset = True
    # Where a seed redirects has no hops either, so only `redirects` tells it from a seed that the user gave.
    is_led_to_by_seed = note.look_again and (page.hops or not page.seed)
    if note.redirects is not None and (is_new or is_led_to_by_seed):
        new.redirects = note.redirects
    return new if note.modified is None else _with_date(new, note.modified, run, due_from, precision)
