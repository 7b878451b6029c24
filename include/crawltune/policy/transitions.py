"""What one fetch does to a row of the `webpage` table."""

from __future__ import annotations

from typing import Any

from crawltune.policy.outcomes import LIVE, Outcome, Status, may_pass_soon
from crawltune.policy.schedule import Schedule
from crawltune.settings.table import DAY

Row = dict[str, Any]

# Where the last good copy lies, and what is known of it. Only a success replaces these.
# fmt: off
COPY_COLUMNS = (
    "signature", "content_type", "warc_file", "warc_offset", "text_file", "text_row",
    "etag", "last_modified", "canonical", "noindex", "sitemap", "truncated",
)
# fmt: on
# What a transition reads from a row of a segment's parse table.
EVENT_COLUMNS = ("outcome", "time", "http_status", "error", "redirect_to", "not_before", "cash_passed", *COPY_COLUMNS)


def is_unchanged(signature_of_live_copy: str | None, signature: str | None) -> bool:
    return signature is not None and signature == signature_of_live_copy


def _after_failure(page: Row, event: Row, schedule: Schedule) -> Row:
    now = event["time"]
    if page["tries"] < schedule.tries and may_pass_soon(event["error"]):
        changes = {"tries": page["tries"] + 1, "failed_runs": page["failed_runs"]}
        return changes | {"next_fetch_time": now + schedule.retry_wait(page["tries"])}
    runs = page["failed_runs"] + 1
    if runs >= schedule.failed_runs or page["status"] == Status.GONE:
        return {"status": Status.GONE, "failed_runs": runs, "next_fetch_time": now + schedule.gone_interval}
    wait = min(schedule.run_delay * 4 ** (runs - 1), schedule.gone_interval)
    return {"failed_runs": runs, "next_fetch_time": now + wait}


def _with_copy(page: Row, event: Row, schedule: Schedule, copy: Row) -> Row:
    """The page is there. `copy` is empty if the server said that the stored one is current."""
    live, interval = page["status"] in LIVE, page["fetch_interval"]
    same = live and (not copy or is_unchanged(page["signature"], copy["signature"]))
    if live and not page["fixed_interval"]:
        interval = schedule.adapted(interval, changed=not same)
    if (copy or page)["sitemap"] and not page["fixed_interval"]:
        interval = min(interval, schedule.sitemap_interval)
    changes = {**copy, "status": Status.NOTMODIFIED if same else Status.FETCHED, "redirect_to": None}
    return changes | {"fetch_interval": interval, "next_fetch_time": schedule.revisit(event["time"], interval)}


def _changes(page: Row, event: Row, schedule: Schedule) -> Row:
    """The columns that depend on the outcome."""
    now, interval = event["time"], page["fetch_interval"]
    match event["outcome"]:
        case Outcome.SUCCESS:
            return _with_copy(page, event, schedule, {name: event[name] for name in COPY_COLUMNS})
        case Outcome.NOTMODIFIED if page["status"] in LIVE:
            return _with_copy(page, event, schedule, {})
        case Outcome.NOTMODIFIED:
            return _after_failure(page, event, schedule) | {"error": "HTTP 304, although no copy was offered"}
        case Outcome.REDIRECT:
            revisit = schedule.revisit(now, interval)
            return {"status": Status.REDIRECT, "redirect_to": event["redirect_to"], "next_fetch_time": revisit}
        case Outcome.GONE:
            return {"status": Status.GONE, "redirect_to": None, "next_fetch_time": now + schedule.gone_interval}
        case Outcome.BLOCKED:
            # Looking again costs no request, and robots.txt is cached for a day.
            revisit = schedule.revisit(now, min(interval, DAY)) if event["not_before"] is None else event["not_before"]
            return {"status": Status.BLOCKED, "redirect_to": None, "next_fetch_time": revisit}
    return _after_failure(page, event, schedule)


def after_fetch(page: Row, event: Row, run: int, schedule: Schedule) -> Row:
    """`cash` may go below 0 here: a redirect's target passes on a share that the same update then adds."""
    if event["outcome"] == Outcome.DEFERRED:
        return page if page["tries"] else {**page, "error": event["error"]}
    new = {**page, "run": run, "tries": 0, "failed_runs": 0, "error": event["error"], **_changes(page, event, schedule)}
    new["http_status"] = event["http_status"]
    new["cash"] = page["cash"] - event["cash_passed"]
    if event["outcome"] != Outcome.BLOCKED:
        new["fetch_time"] = event["time"]
    has_new_copy = event["outcome"] == Outcome.SUCCESS and new["status"] == Status.FETCHED
    if has_new_copy or (page["status"] in LIVE and new["status"] not in LIVE):
        new["change_time"], new["duplicate_of"] = event["time"], None
    if has_new_copy and page["status"] not in LIVE:
        new["first_copy_time"] = event["time"]
    return new


def after_reparse(page: Row, event: Row, now: float) -> Row:
    """A stored response was read again. Status, score and schedule stay."""
    if event["outcome"] == Outcome.SUCCESS:
        error = page["error"] if page["tries"] or page["failed_runs"] else event["error"]
        return {**page, **{name: event[name] for name in COPY_COLUMNS}, "error": error, "parse_time": now}
    if event["outcome"] == Outcome.REDIRECT:
        return {**page, "redirect_to": event["redirect_to"], "error": event["error"]}
    return page


def after_note(page: Row, note: Row, run: int, due_from: float, *, is_new: bool) -> Row:
    """What another page tells of this one: that it is a sitemap, a redirect's target, or was modified at some time."""
    new = dict(page)
    is_page = page["signature"] and not page["sitemap"]  # a dead feed often redirects to the home page
    if (level := note.get("sitemap")) and not is_page:
        new["sitemap"] = min(level, page["sitemap"] or level)
    if is_new and "redirects" in note:
        new["redirects"] = note["redirects"]
    if (modified := note.get("modified")) is not None:
        # Against the sitemap's own earlier word, where there is one: its clock may be off, or its dates bare.
        listed, fetched = page["listed_time"], page["fetch_time"] or due_from
        if listed is not None and listed > fetched + DAY and modified != listed:
            listed = None  # it was in the future, and has been corrected
        if page["status"] in (*LIVE, Status.GONE) and page["run"] != run and modified > (listed or fetched):
            new["next_fetch_time"] = min(page["next_fetch_time"], due_from)
        new["listed_time"] = max(modified, listed or modified)
    return new
