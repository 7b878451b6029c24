"""The asset of a crawl, and what its events carry."""

from __future__ import annotations

from urllib.parse import quote

from airflow.sdk import Asset

from crawltune.model.run_note import RunNote
from crawltune.model.values import Json
from crawltune.storage.fs import Files
from crawltune.support.words import iso_time

ANY_CRAWL = "crawltune_crawls"  # an asset alias


def crawl_asset(crawl_id: str) -> Asset:
    """The asset that a crawl updates each time it has finished."""
    return Asset(name=f"crawltune_{quote(crawl_id)}", uri=f"crawltune://crawls/{quote(crawl_id)}")  # in ASCII


def event_extra(files: Files, note: RunNote) -> Json:
    extra: Json = {"dir": files.location, "run": note.number, "checked": note.checked}
    extra |= {each: note.changes.get(each, 0) for each in ("new", "changed", "gone")}
    if note.not_due:
        extra["not_checked"] = note.not_due
    if days := note.outages:
        extra["outages"] = [{"host": day.host, "reason": day.reason, "since": iso_time(day.since)} for day in days]
    if note.skipped:
        extra["skipped"] = [{"host": host, "until": iso_time(until)} for host, until in note.skipped.items()]
    return extra
