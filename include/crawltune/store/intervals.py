"""Where a scheduled run records its changes. The file also says that its interval is done."""

from __future__ import annotations

from datetime import UTC, datetime

from crawltune.files import Files

CHANGES = "changes"


def changes_path(interval: list[float]) -> str:
    start, end = (f"{datetime.fromtimestamp(each, UTC):%Y%m%dT%H%M%SZ}" for each in interval)
    return f"{CHANGES}/{start}_{end}.parquet"


def is_done(files: Files, interval: list[float]) -> bool:
    return changes_path(interval).rpartition("/")[2] in files.names(CHANGES)
