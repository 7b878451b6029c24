"""What the round under way has fetched so far. The tables know nothing of it until updatedb."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import pyarrow.compute as pc
from msgspec import convert

from crawltune.model.fetching import Attempt, Outcome
from crawltune.model.host import HostProgress
from crawltune.storage import parquet
from crawltune.storage.catalog.manifest import Segment, Stage
from crawltune.storage.fs import Files
from crawltune.storage.records import schema_of
from crawltune.support import batches


@dataclass
class SoFar:
    round: int
    urls: int
    done: int = 0
    failed: int = 0
    errors: dict[str, str] = field(default_factory=dict)  # by URL; while it fetches, only each host's first


def live_hosts(files: Files, segment: Segment) -> Iterator[HostProgress]:
    for name in files.names(segment.live_folder):
        with suppress(FileNotFoundError, ValueError):  # the fetch has just ended, or this is a draft
            for row in json.loads(files.read(f"{segment.live_folder}/{name}")) if name.endswith(".json") else ():
                yield convert({key: value for key, value in row.items() if value is not None}, HostProgress)


def _errors(files: Files, segment: Segment) -> dict[str, str]:
    """Of the URLs whose last attempt has one."""
    errors: dict[str, str] = {}
    for part in segment.fetched:
        for rows in parquet.read(files, part.index, schema_of(Attempt), ["url", "outcome", "error"]):
            made = rows.filter(pc.field("outcome") != Outcome.DEFERRED.value)
            failed = {*errors, *made.filter(pc.field("error").is_valid())["url"].to_pylist()}
            of_note = made.filter(pc.field("url").isin(list(failed))) if failed else made.slice(0, 0)
            errors.update(batches.rows(of_note.select(["url", "error"])))
    return {url: error for url, error in errors.items() if error}


def so_far(files: Files, segment: Segment) -> SoFar:
    if segment.stage != Stage.GENERATED:
        errors = _errors(files, segment)
        return SoFar(segment.round, segment.urls, segment.urls, len(errors), errors)
    found = SoFar(segment.round, segment.urls)
    for host in live_hosts(files, segment):
        found.done += host.settled
        found.failed += host.failed
        found.errors |= host.errors
    return found
