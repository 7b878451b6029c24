"""The asset of a crawl, and what its events carry."""

from __future__ import annotations

from urllib.parse import quote

from airflow.sdk import Asset

from crawltune.airflow.session import Session
from crawltune.model.run import RunResult
from crawltune.model.values import Json
from crawltune.support.words import iso_time

ANY_CRAWL = "crawltune_crawls"  # an asset alias
LISTED_OUTAGES = 100


def crawl_asset(crawl_id: str) -> Asset:
    """The asset that a crawl updates each time it has finished."""
    return Asset(name=f"crawltune_{quote(crawl_id)}", uri=f"crawltune://crawls/{quote(crawl_id)}")  # in ASCII


def event_extra(session: Session, result: RunResult) -> Json:
    extra: Json = {"dir": session.files.location} | {each: result.changes[each] for each in ("new", "changed", "gone")}
    if result.not_due:
        extra["not_checked"] = result.not_due
    if days := result.unconfirmed_outages[:LISTED_OUTAGES]:
        extra["outages"] = [{"host": day.host, "reason": day.reason, "since": iso_time(day.since)} for day in days]
    return extra
