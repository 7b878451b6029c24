"""What one fetch does to a row of the `webpage` table."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from crawltune.policy.outcomes import LIVE, Outcome, Status
from crawltune.settings import Settings
from crawltune.settings.table import DAY

Row = dict[str, Any]

# Where the last good copy lies, and what is known of it. Only a success replaces these.
COPY_COLUMNS = ("signature", "content_type", "warc_file", "warc_offset", "text_file", "text_row")
# What a transition reads from a row of a segment's parse table.
EVENT_COLUMNS = ("outcome", "time", "http_status", "error", "redirect_to", "not_before", "cash_passed", *COPY_COLUMNS)


@dataclass(frozen=True)
class Schedule:
    gone_interval: float
    tries: int
    try_delay: float
    failed_runs: int
    run_delay: float

    @classmethod
    def from_settings(cls, settings: Settings) -> Schedule:
        return cls(
            gone_interval=settings["db.fetch.interval.max"],
            tries=settings["fetcher.retry.count"],
            try_delay=settings["fetcher.retry.delay"],
            failed_runs=settings["db.fetch.retry.max"],
            run_delay=settings["db.fetch.retry.delay"],
        )


def is_unchanged(signature_of_live_copy: str | None, signature: str | None) -> bool:
    return signature is not None and signature == signature_of_live_copy


def _after_failure(page: Row, schedule: Schedule) -> tuple[Row, float]:
    if page["tries"] < schedule.tries:
        changes = {"tries": page["tries"] + 1, "failed_runs": page["failed_runs"]}
        return changes, schedule.try_delay * 2 ** page["tries"]
    runs = page["failed_runs"] + 1
    if runs >= schedule.failed_runs or page["status"] == Status.GONE:
        return {"status": Status.GONE, "failed_runs": runs}, schedule.gone_interval
    return {"failed_runs": runs}, min(schedule.run_delay * 4 ** (runs - 1), schedule.gone_interval)


def _changes(page: Row, event: Row, schedule: Schedule) -> tuple[Row, float]:
    """The columns that depend on the outcome, and the time until the next visit."""
    live, interval = page["status"] in LIVE, page["fetch_interval"]
    match event["outcome"]:
        case Outcome.SUCCESS:
            same = live and is_unchanged(page["signature"], event["signature"])
            copy = {name: event[name] for name in COPY_COLUMNS}
            return {**copy, "status": Status.NOTMODIFIED if same else Status.FETCHED, "redirect_to": None}, interval
        case Outcome.NOTMODIFIED if live:
            return {"status": Status.NOTMODIFIED}, interval
        case Outcome.NOTMODIFIED:
            changes, wait = _after_failure(page, schedule)
            return {**changes, "error": "HTTP 304, although no copy was offered"}, wait
        case Outcome.REDIRECT:
            return {"status": Status.REDIRECT, "redirect_to": event["redirect_to"]}, interval
        case Outcome.GONE:
            return {"status": Status.GONE, "redirect_to": None}, schedule.gone_interval
        case Outcome.BLOCKED:
            # Looking again costs no request, and robots.txt is cached for a day.
            wait = min(interval, DAY) if event["not_before"] is None else event["not_before"] - event["time"]
            return {"status": Status.BLOCKED, "redirect_to": None}, wait
    return _after_failure(page, schedule)


def after_fetch(page: Row, event: Row, run: int, schedule: Schedule) -> Row:
    if event["outcome"] == Outcome.DEFERRED:
        return {**page, "error": event["error"]}
    changes, wait = _changes(page, event, schedule)
    new = {**page, "run": run, "tries": 0, "failed_runs": 0, "error": event["error"], **changes}
    new["http_status"] = event["http_status"]
    new["next_fetch_time"] = event["time"] + wait
    new["cash"] = max(0.0, page["cash"] - event["cash_passed"])
    if event["outcome"] != Outcome.BLOCKED:
        new["fetch_time"] = event["time"]
    has_new_copy = event["outcome"] == Outcome.SUCCESS and new["status"] == Status.FETCHED
    if has_new_copy or (page["status"] in LIVE and new["status"] not in LIVE):
        new["change_time"] = event["time"]
    return new
