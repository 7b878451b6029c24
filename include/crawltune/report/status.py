"""Where a crawl stands, from its manifest and its last forecasts alone."""

from __future__ import annotations

import time
from itertools import islice
from typing import TypedDict

from msgspec import to_builtins

from crawltune.model.page import Status
from crawltune.model.values import Json
from crawltune.report.freshness import Freshness, freshness, status_lines
from crawltune.storage.catalog.lease import current_holder
from crawltune.storage.catalog.manifest import Stage
from crawltune.storage.catalog.snapshot import Snapshot
from crawltune.storage.history.forecasts import forecasts
from crawltune.support.words import counted, iso_time, plain_time

LISTED_RUNS = 5
DUE = "Some URLs are due."
WAITS_FOR: dict[str, str] = {
    Stage.GENERATED: "to be fetched",
    Stage.FETCHED: "fetched and yet to be parsed",
    Stage.PARSED: "parsed and yet to be added to the tables",
}


class OpenRound(TypedDict):
    round: int
    stage: str
    urls: int


class CrawlStatus(TypedDict):
    """What `status --json` prints."""

    dir: str
    format: int
    urls: int
    statuses: dict[str, int]
    hosts: int
    links: int
    warc_bytes: int
    rounds: int
    open_round: OpenRound | None
    run: Json | None
    next_due: str | None
    writer: str | None
    freshness: Freshness | None


def status(snapshot: Snapshot) -> CrawlStatus:
    manifest = snapshot.manifest
    counts = manifest.statuses
    run = manifest.run
    segment = manifest.open_segment
    return {
        "dir": snapshot.files.location,
        "format": manifest.format,
        "urls": counts.total(),
        "statuses": {each.value: counts[each] for each in Status},
        "hosts": sum(file.rows for file in manifest.tables.host),
        "links": sum(file.current_rows for file in manifest.tables.link),
        "warc_bytes": manifest.warc_bytes,
        "rounds": manifest.last_round,
        "open_round": {"round": segment.round, "stage": segment.stage, "urls": segment.urls} if segment else None,
        "run": to_builtins(run) | {"started": iso_time(run.started)} if run else None,
        "next_due": iso_time(manifest.next_due),
        "writer": current_holder(snapshot.files),
        "freshness": freshness(list(islice(forecasts(snapshot.files), LISTED_RUNS)), time.time()),
    }


def status_text(state: CrawlStatus) -> str:
    lines = [
        f"{state['dir']}: {counted(state['urls'], 'URL')} on {counted(state['hosts'], 'host')}, "
        f"after {counted(state['rounds'], 'round')}",
        *(f"  {name:<12}{count:>12,}" for name, count in state["statuses"].items()),
        f"{counted(state['links'], 'link')}; {state['warc_bytes'] / 1e6:,.1f} MB of WARC",
    ]
    if segment := state["open_round"]:
        lines.append(f"Round {segment['round']} has {counted(segment['urls'], 'URL')}, {WAITS_FOR[segment['stage']]}.")
    if state["writer"]:
        lines.append(f"Being written by {state['writer']}.")
    elif state["run"] and not state["run"]["finished"] and state["run"]["name"] == "":
        lines.append(f"Run {state['run']['number']} was interrupted. Repeat its command to complete it.")
    return "\n".join(lines + (status_lines(state["freshness"]) if state["freshness"] else []))


def next_due(due: float | None, now: float) -> str:
    if due is None:
        return "No URL waits to be fetched."
    return DUE if due <= now else f"The next URL is due at {plain_time(due)}."
