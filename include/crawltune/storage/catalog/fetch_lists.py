"""A round's fetch lists."""

from __future__ import annotations

from collections import Counter

from crawltune.model.fetching import Outcome
from crawltune.policy.due import is_follow_up
from crawltune.storage import parquet
from crawltune.storage.catalog.manifest import Segment
from crawltune.storage.fs import Files
from crawltune.storage.schemas import FETCH_LIST
from crawltune.support import batches


def urls_by_host(files: Files, segment: Segment) -> Counter[str]:
    counts = Counter[str]()
    for file in segment.lists:
        for table in parquet.read(files, file.path, FETCH_LIST, ["host"]):
            counts.update(batches.counts(table["host"]))
    return counts


def only_follows_up(files: Files, segment: Segment) -> bool:
    """Whether the round asked only for revisits, retries, redirects' targets and assets, or for nothing."""
    columns = ("tries", "redirects", "asset", "is_new")
    tables = (rows for file in segment.lists for rows in parquet.read(files, file.path, FETCH_LIST, columns))
    return segment.outcomes.keys() <= {Outcome.DEFERRED} or all(is_follow_up(t, t["is_new"]).all() for t in tables)
