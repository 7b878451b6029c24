"""Reads, from the latest rounds' parse files, what the rule for link traps goes by."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import pyarrow.compute as pc

from crawltune.model.files import ParsedFile
from crawltune.policy.traps import Gist, Sample, Traps, exhausted_among, traps_among, untried_among
from crawltune.storage import parquet
from crawltune.storage.catalog.snapshot import Snapshot
from crawltune.storage.fs import Files
from crawltune.storage.schemas import PARSED, part_of
from crawltune.support import batches

EARLIER_PAGES = 100_000  # the most that are compared with a round's
# `word_set_hash` is stored as `likeness`.
_SAMPLE = part_of(PARSED, ("host", "step", "hops", "url", "likeness", *Gist._fields[1:]))
_KEPT_FILES, _KEPT_ROWS = 256, 32
_read: dict[tuple[str, str], list[tuple[Any, ...]]] = {}  # a long listing takes many rounds, and each looks back


def _rows_in(files: Files, file: ParsedFile, hosts: set[str] | None) -> list[tuple[Any, ...]]:
    """Of those hosts, and perhaps of others too."""
    if (known := _read.get((files.location, file.path))) is not None:
        return known
    tables = parquet.read(files, file.path, _SAMPLE)
    rows = batches.gather((each.filter(pc.is_valid(each["words"])) for each in tables), _SAMPLE)
    if len(rows) > _KEPT_ROWS:
        return list(batches.rows(rows if hosts is None else rows.filter(pc.field("host").isin(list(hosts)))))
    if len(_read) > _KEPT_FILES:
        _read.clear()
    return _read.setdefault((files.location, file.path), list(batches.rows(rows)))


def _latest(files: Files, rounds: Sequence[Sequence[ParsedFile]], most_age: int) -> tuple[list[Sample], set[str]]:
    """Of the hosts that the first of these rounds has samples of, and that round's URLs among them.

    A URL counts as it was last fetched. Pages that a fetch has followed at once age as if each had had its round.
    """
    samples: dict[str, Sample] = {}
    ages: dict[str, int] = {}  # by host, that of the next round to be read
    newest, room = set[str](), 0
    for listed in rounds:
        rows = [row for file in listed for row in _rows_in(files, file, set(ages) or None)]
        if not newest:
            ages, newest = {row[0]: 0 for row in rows}, {row[3] for row in rows}
            room = len(rows) + EARLIER_PAGES
        steps = dict.fromkeys(ages, 0)
        for host, step, *_ in rows:
            if step and host in steps:
                steps[host] = max(steps[host], step)
        for host, step, *row in rows:
            if host in ages:
                age = ages[host] + steps[host] - (step or 0)
                if age <= most_age or not ages[host]:
                    samples.setdefault(row[1], Sample(age, *row))
        ages = {host: age + steps[host] + 1 for host, age in ages.items() if age + steps[host] < most_age}
        if not ages or len(samples) >= room:
            break
    return list(samples.values()), newest


def _links(snapshot: Snapshot, listed: Sequence[ParsedFile], urls: set[str]) -> Iterator[tuple[str, list[str]]]:
    wanted = pc.field("url").isin(list(urls))
    for rows in (rows for file in listed for rows in snapshot.texts.scan(file, ("url", "outlinks"))):
        yield from ((url, links or []) for url, links, *_ in batches.rows(rows.filter(wanted)))


def find_traps(snapshot: Snapshot, rounds: Sequence[Sequence[ParsedFile]], least: int) -> Traps:
    """`rounds` begin with the one that is being applied, and go back from there."""
    samples, newest = _latest(snapshot.files, rounds, 2 * least) if least else ([], set())
    if 4 * len(samples) < max(1, least):
        return Traps([], [], [])
    exhausted, redundant = exhausted_among(samples, least)
    last = newest & redundant
    if not (last and exhausted):
        return Traps([], [], [])

    @cache
    def is_new(url: str) -> bool:
        return not snapshot.pages.look_up(url, ["url"])

    links = dict(_links(snapshot, rounds[0], last))
    return traps_among(links, exhausted, untried_among(links, samples, redundant, least), is_new)
