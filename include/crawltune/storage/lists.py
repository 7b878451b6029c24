"""A round's fetch lists."""

from __future__ import annotations

from collections import Counter

from crawltune import batches
from crawltune.storage import parquet
from crawltune.storage.files import Files
from crawltune.storage.manifest import Segment
from crawltune.storage.schemas import FETCH_LIST


def urls_by_host(files: Files, segment: Segment) -> Counter[str]:
    counts = Counter[str]()
    for file in segment.lists:
        for table in parquet.read(files, file.path, FETCH_LIST, ["host"]):
            counts.update(batches.counts(table["host"]))
    return counts
