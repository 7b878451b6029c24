"""GenerateCut: when several reducers have each ranked their hosts' URLs, finds how many of each make the round."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import pyarrow as pa

from crawltune.engines.contract import Job, Task
from crawltune.model.files import DataFile
from crawltune.stages.generate.contest import SelectParams, limits_of
from crawltune.stages.generate.jobs import Ranked, Selected, planned
from crawltune.stages.generate.selection import ORDER, RANKED, TALLIED, Selection
from crawltune.storage import parquet
from crawltune.storage.fs import Files
from crawltune.storage.schemas import part_of

Key = Callable[[int], tuple[Any, ...]]


def shares(keys: Sequence[Key], sizes: Sequence[int], total: int) -> list[int]:
    """How many of each sorted list are among the least `total` of all. It looks at few of their keys.

    While each list could still give a whole step, the step that ends in the least key is surely taken.
    """
    taken = [0] * len(sizes)
    while total and (left := [n for n, size in enumerate(sizes) if taken[n] < size]):
        step = 1 << (max(1, total // len(left)).bit_length() - 1)
        _, least, end = min((keys[n]((stop := min(taken[n] + step, sizes[n])) - 1), n, stop) for n in left)
        total -= end - taken[least]
        taken[least] = end
    return taken


def _key(files: Files, file: DataFile, order: Sequence[str]) -> Key:
    starts = parquet.group_starts(files, file.path)
    group = lru_cache(2)(lambda number: parquet.group(files, file.path, part_of(RANKED, order), number))

    @lru_cache(4)
    def key(row: int) -> tuple[Any, ...]:
        number = bisect_right(starts, row) - 1
        return tuple(column[row - starts[number]].as_py() for column in group(number).columns)

    return key


def _cutoff(files: Files, ranked: list[DataFile], order: Sequence[str], top_n: int) -> list[DataFile]:
    counts = shares([_key(files, file, order) for file in ranked], [file.rows for file in ranked], top_n)
    return [DataFile(file.path, count, file.bytes) for file, count in zip(ranked, counts, strict=True) if count]


def _rows(files: Files, listed: list[DataFile]) -> Iterator[pa.Table]:
    return (rows for file in listed for rows in parquet.read_start(files, file, part_of(RANKED, TALLIED)))


def _join(task: Task[SelectParams, Selected], splits: list[Ranked]) -> None:
    limits = limits_of(task.params)
    selection = Selection(limits, None)
    for split in splits:
        task.counters["input_records"] += split.rows
        chosen = _cutoff(task.files, split.chosen, ("late", *ORDER), limits.top_n)
        for rows in _rows(task.files, chosen):
            selection.take(rows)
        for rows in _rows(task.files, _cutoff(task.files, split.by_score, ORDER, limits.top_n)):
            selection.take_by_score(rows)
        task.outputs.append(planned(task, selection, chosen))


GENERATE_CUT = Job("GenerateCut", _join)
