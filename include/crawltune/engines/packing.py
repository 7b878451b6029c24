"""Divides work among tasks."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterable
from typing import TypeVar

from crawltune.engines.contract import MAPS, Submission
from crawltune.model.values import Json

T = TypeVar("T")


def pack(items: Iterable[T], weight: Callable[[T], float], bins: int) -> list[list[T]]:
    """At most `bins` groups of about equal weight, none empty: the heaviest item goes to the lightest group."""
    ordered = sorted(items, key=weight, reverse=True)
    groups: list[list[T]] = [[] for _ in range(min(bins, len(ordered)))]
    loads = [(0.0, 0, number) for number in range(len(groups))]
    for item in ordered:
        load, count, number = loads[0]
        groups[number].append(item)
        heapq.heapreplace(loads, (load + weight(item), count + 1, number))
    return groups


def map_inputs(submission: Submission) -> list[list[Json]]:
    """The splits of each map task."""
    if submission.job.exclusive:
        return [[split] for split in submission.splits]
    return pack(submission.splits, lambda split: split.get("bytes", 1), int(submission.conf[MAPS]))
