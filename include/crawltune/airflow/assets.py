"""The asset of a crawl, and what its events carry."""

from __future__ import annotations

from collections.abc import Iterator
from urllib.parse import quote

from airflow.sdk import Asset

from crawltune.model.run_note import RunNote, RunState
from crawltune.model.values import Json
from crawltune.storage.fs import Files
from crawltune.storage.history.run_notes import read_note
from crawltune.support.words import iso_time

ANY_CRAWL = "crawltune_crawls"  # an asset alias
_MOST_MISSED = 100


def crawl_asset(crawl_id: str) -> Asset:
    """The asset that a crawl updates each time it has finished."""
    return Asset(name=f"crawltune_{quote(crawl_id)}", uri=f"crawltune://crawls/{quote(crawl_id)}")  # in ASCII


def _unannounced(files: Files, number: int) -> Iterator[RunNote]:
    """The DAG runs just before that one which ended their rounds, and then failed without sending an event."""
    for earlier in range(number - 1, max(0, number - _MOST_MISSED), -1):
        note = read_note(files, earlier)
        if not note.dag_id or note.failure or note.state in (None, RunState.SUCCEEDED, RunState.SKIPPED):
            return
        if note.ended:
            yield note


def event_extra(files: Files, note: RunNote) -> Json:
    extra: Json = {"dir": files.location, "run": note.number, "checked": note.checked}
    missed = list(_unannounced(files, note.number))
    extra |= {kind: sum(each.changes.get(kind, 0) for each in (note, *missed)) for kind in ("new", "changed", "gone")}
    if missed:
        extra["includes_runs"] = sorted(each.number for each in missed)
    if note.not_due:
        extra["not_checked"] = note.not_due
    if days := note.outages:
        extra["outages"] = [{"host": day.host, "reason": day.reason, "since": iso_time(day.since)} for day in days]
    if note.skipped:
        extra["skipped"] = [{"host": host, "until": iso_time(until)} for host, until in note.skipped.items()]
    return extra
