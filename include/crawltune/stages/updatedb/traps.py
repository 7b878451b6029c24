"""Reads, from the latest rounds' parse files, what the rule for link traps goes by."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.model.files import ParsedFile
from crawltune.policy.traps import Gist, Sample, Traps, exhausted_among, traps_among, untried_among
from crawltune.storage import parquet
from crawltune.storage.catalog.snapshot import Snapshot
from crawltune.storage.fs import Files
from crawltune.storage.schemas import PARSED, part_of
from crawltune.support import batches

EARLIER_PAGES = 100_000  # the most that are compared with a round's
_SAMPLE = part_of(PARSED, ("host", "hops", "url", "likeness", *Gist._fields[1:]))  # `word_set_hash`, as it is stored
_read: dict[tuple[str, str], pa.Table] = {}  # a long listing takes a round for each page, and each looks back


def _samples_in(files: Files, file: ParsedFile) -> pa.Table:
    if (known := _read.get((files.location, file.path))) is not None:
        return known
    tables = parquet.read(files, file.path, _SAMPLE)
    rows = batches.gather((each.filter(pc.field("words").is_valid()) for each in tables), _SAMPLE)
    if len(_read) > 512:
        _read.clear()
    if len(rows) < 512:
        _read[files.location, file.path] = rows
    return rows


def _latest(files: Files, rounds: Sequence[Sequence[ParsedFile]]) -> list[Sample]:
    """Of the hosts that the first of these rounds has samples of. A URL counts as it was last fetched."""
    samples: dict[str, Sample] = {}
    hosts, room = None, 0
    for age, listed in enumerate(rounds):
        rows = batches.gather((_samples_in(files, file) for file in listed), _SAMPLE)
        if hosts is None:
            hosts, room = rows["host"].unique(), len(rows) + EARLIER_PAGES
        for row in batches.rows(rows.filter(pc.is_in(rows["host"], hosts)).drop_columns("host")):
            samples.setdefault(row[1], Sample(age, *row))
        if not 0 < len(samples) < room:
            break
    return list(samples.values())


def _links(snapshot: Snapshot, listed: Sequence[ParsedFile], urls: set[str]) -> Iterator[tuple[str, list[str]]]:
    wanted = pc.field("url").isin(list(urls))
    for rows in (rows for file in listed for rows in snapshot.texts.scan(file, ("url", "outlinks"))):
        yield from ((url, links or []) for url, links, *_ in batches.rows(rows.filter(wanted)))


def find_traps(snapshot: Snapshot, rounds: Sequence[Sequence[ParsedFile]], least: int) -> Traps:
    """`rounds` begin with the one that is being applied, and go back from there."""
    samples = _latest(snapshot.files, rounds) if least else []
    if 4 * len(samples) < max(1, least):
        return Traps([], [], [])
    exhausted, redundant = exhausted_among(samples, least)
    last = {each.url for each in samples if not each.age and each.url in redundant}
    if not (last and exhausted):
        return Traps([], [], [])

    @cache
    def is_new(url: str) -> bool:
        return not snapshot.pages.look_up(url, ["url"])

    links = dict(_links(snapshot, rounds[0], last))
    return traps_among(links, exhausted, untried_among(links, samples, redundant, least), is_new)
