"""Where a scheduled run records its changes. The file also says that its interval is done."""

from __future__ import annotations

from datetime import UTC, datetime

from crawltune.model.run import Interval
from crawltune.storage.catalog.snapshot import Snapshot
from crawltune.storage.fs import Files
from crawltune.storage.history.run_notes import CHANGES, add_to_note


def changes_path(interval: Interval) -> str:
    start, end = (f"{datetime.fromtimestamp(each, UTC):%Y%m%dT%H%M%SZ}" for each in interval)
    return f"{CHANGES}/{start}_{end}.parquet"


def is_done(files: Files, interval: Interval) -> bool:
    return changes_path(interval).rpartition("/")[2] in files.names(CHANGES)


def record_changes(snapshot: Snapshot) -> str | None:
    """Stores the last run's changes under its interval, if it has one, and returns their place."""
    from crawltune.policy import changes
    from crawltune.storage import parquet
    from crawltune.storage.schemas import CHANGE

    files = snapshot.files
    run = snapshot.manifest.run
    if not run or not run.interval:
        return None
    path = changes_path(run.interval)
    pages = snapshot.pages.changed(run.changes_since, ("url", "fetch_time", "signature", *changes.COLUMNS))
    parquet.write(files, f"{path}.part", CHANGE, (changes.changes_since(each, run.changes_since) for each in pages))
    add_to_note(files, run.number, interval_file=path)
    files.rename(f"{path}.part", path)
    return f"{files.location}/{path}"
