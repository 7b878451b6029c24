"""Sends each service what it has not been told, and remembers what is still to be sent."""

from __future__ import annotations

import re
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec
from msgspec import Struct

from crawltune.config import Settings
from crawltune.deliver.notices.notice import Trouble, gathered
from crawltune.deliver.notices.services import services_in
from crawltune.errors import CrawlError
from crawltune.model.run import RunResult
from crawltune.storage.catalog import folder
from crawltune.storage.catalog.snapshot import Snapshot
from crawltune.storage.fs import Files
from crawltune.support.words import iso_time

PATH = "notices.json"
MOST_TROUBLES = 50  # that wait for one service


class _Waiting(Struct):
    told_until: int  # the last run whose changes the service has heard of
    troubles: list[Trouble] = []


def _troubles(run: int | None, result: RunResult | None, failure: str | None) -> list[Trouble]:
    now = iso_time(time.time()) or ""
    days = result.unconfirmed_outages if result else []
    outages = [Trouble(run, now, day.reason, day.host, iso_time(day.since)) for day in days]
    return outages + ([Trouble(run, now, failure)] if failure else [])


def _read(files: Files) -> dict[str, _Waiting]:
    with suppress(OSError, CrawlError, msgspec.DecodeError):
        return msgspec.json.decode(files.read(PATH), type=dict[str, _Waiting])
    return {}


def _snapshot(files: Files) -> Snapshot | None:
    """A run may have failed because there is no crawl, or none that can be read."""
    with suppress(OSError, CrawlError):
        return folder.snapshot(files)
    return None


def notify(
    files: Files, settings: Settings, say: Callable[[str], None], result: RunResult | None, failure: str | None
) -> None:
    """At the end of a run, which has a `result` unless it has failed on the way."""
    events = re.findall(r"\w+", settings.notices.on)
    snapshot = _snapshot(files)
    run = snapshot.manifest.run if snapshot else None
    last = run.number - (not run.finished) if run else 0
    number = result.number if result else run.number if run and not run.finished else None
    troubles = [each for each in _troubles(number, result, failure) if each.event in events]
    services = services_in(settings.notices.url)
    old, new = _read(files), {}
    # A URL that has been mended is a new one, and gets what the broken one did not.
    replaced = (each for key, each in old.items() if key not in {service.key for service in services})
    start = min(
        replaced, key=lambda each: (each.told_until, -len(each.troubles)), default=_Waiting(last - bool(result))
    )
    for service in services:
        before = old.get(service.key, start)
        waiting = _Waiting(before.told_until, [*before.troubles, *troubles][-MOST_TROUBLES:])
        runs = range(waiting.told_until + 1, last + 1)
        notice = gathered(folder.name_of(files.location), snapshot, runs, waiting.troubles, events)
        fault = service.send(notice) if notice.events else None
        new[service.key] = waiting if fault else _Waiting(last)
        if fault:
            say(f"Warning: no notice was sent to {service.name}: {fault}. It goes with the next run.")
        elif notice.events:
            say(f"Sent a notice to {service.name}.")
    if snapshot and new != old:
        files.publish(PATH, msgspec.json.encode(new), replace=True)
