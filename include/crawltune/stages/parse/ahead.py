"""ParseAhead: spare workers parse a round's responses while it is still being fetched.

They take it that the round brings no host into the scope, finds no outage and changes no template. If that holds,
Parse adopts their files and does the rest. If not, or if their work is lost, it does everything.
"""

from __future__ import annotations

import hashlib
import json
import math
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain

import msgspec
from msgspec import Struct

from crawltune.engines.context import Context, Side
from crawltune.engines.contract import Job, Task, TaskReport
from crawltune.engines.params import Params, Setup, tables_of
from crawltune.model.files import ListFile, ParsedFile
from crawltune.policy.quotas import SMALL_ROUND, leaves_cores_idle
from crawltune.stages.parse.circumstances import circumstances
from crawltune.stages.parse.rows import Journalled, parsed_folder, write_rows
from crawltune.storage import parquet
from crawltune.storage.archive.tail import Stretch, Tail
from crawltune.storage.archive.warc import software
from crawltune.storage.catalog.manifest import Segment, segment_folder
from crawltune.storage.fs import Files
from crawltune.storage.schemas import FETCHED
from crawltune.support import batches

POLL_SECONDS = 0.02
OVERTIME_SECONDS = 0.1  # after the fetch's end. What takes longer is better spread over all workers
GROUP_BYTES = 2 << 20  # the last group is written while the round waits


class Early(Struct):
    file: ParsedFile
    stretches: list[Stretch]


class Ahead(Struct):
    """What the spare workers have done of a round."""

    basis: str = ""
    done: list[Early] = []
    reports: list[TaskReport] = []

    @property
    def ends(self) -> dict[str, int]:
        """How far each WARC file is parsed."""
        return {stretch.path: stretch.end for each in self.done for stretch in each.stretches}


def _arriving(task: Task[Params, Early], tails: list[Tail]) -> Iterator[Journalled]:
    next_look, deadline = 0.0, math.inf
    while not all(tail.has_ended for tail in tails):
        for each in chain(*(tail.read() for tail in tails), [None]):
            if each:
                yield each
            if (now := time.monotonic()) > deadline:
                return
            if math.isinf(deadline) and (not each or now > next_look):
                next_look = now + POLL_SECONDS
                deadline = now + OVERTIME_SECONDS if task.waits_for_end(0 if each else POLL_SECONDS) else math.inf


def _follow(task: Task[Params, Early], splits: list[ListFile]) -> None:
    setup = task.params.setup
    tails = [Tail(task.files, f"{segment_folder(setup.round)}/warc", split.list) for split in splits]
    assumed = circumstances(setup, tables_of(task), [])
    if file := write_rows(task, _arriving(task, tails), assumed, group_bytes=GROUP_BYTES):
        stretches = [each for tail in tails for each in tail.stretches.values() if each.attempts]
        task.counters["parsed_bytes"] += sum(each.end for each in stretches)
        task.outputs.append(Early(file, stretches))


PARSE_AHEAD = Job("ParseAhead", _follow)


def _basis(setup: Setup) -> str:
    """Of all that a row depends on, beside its attempt and the round's circumstances."""
    parts = (software(), setup.given, setup.rules, setup.tables.host, setup.tables.template, setup.run.number)
    return hashlib.sha256(msgspec.json.encode(parts, order="deterministic")).hexdigest()


def _note_path(round_number: int) -> str:
    return f"{parsed_folder(round_number)}/ahead.json"


def _keep(files: Files, setup: Setup, reports: list[TaskReport]) -> None:
    if done := PARSE_AHEAD.read_outputs([output for report in reports for output in report.outputs]):
        files.publish(_note_path(setup.round), msgspec.json.encode(Ahead(_basis(setup), done, reports)), replace=True)


def parsing_ahead(context: Context, segment: Segment) -> Side | None:
    """For the round's fetch. Only on a disk can a growing file be read cheaply."""
    settings, files = context.settings, context.writer.files
    is_wanted = settings.parsing.while_fetching and segment.urls > SMALL_ROUND and not segment.is_check
    if not (is_wanted and context.engine.name == "local" and files.local_path("")) or settings.parsing.has_own_code:
        return None
    if not leaves_cores_idle(json.loads(files.read(segment.host_groups_path)), context.engine.resources().cores):
        return None
    setup = context.setup(segment.round)
    return Side(PARSE_AHEAD, Params(setup), segment.lists, partial(_keep, files, setup))


def _is_in_place(files: Files, segment: Segment, stretch: Stretch) -> bool:
    """A fetch that resumes copies its journal, which may move the records."""
    indexes = (part.index for part in segment.fetched if part.path == stretch.path)
    tables = (t for index in indexes for t in parquet.read(files, index, FETCHED, ("warc_offset", "warc_length")))
    last, _ = batches.window(tables, stretch.attempts - 1, 1)
    return any(offset + length == stretch.end for rows in last for offset, length in batches.rows(rows))


def _holds(context: Context, segment: Segment, ahead: Ahead) -> bool:
    files, tables, setup = context.writer.files, context.writer.snapshot, context.setup(segment.round)
    folder = parsed_folder(segment.round)
    sizes = {f"{folder}/{entry.name}": entry.size for entry in files.list(folder)}
    return (
        ahead.basis == _basis(setup)
        and all(sizes.get(each.file.path) == each.file.bytes for each in ahead.done)
        and all(_is_in_place(files, segment, stretch) for each in ahead.done for stretch in each.stretches)
        and circumstances(setup, tables, segment.hosts) == circumstances(setup, tables, [])
    )


def parsed_ahead(context: Context, segment: Segment) -> Ahead:
    """As much as Parse may adopt, which is all or nothing."""
    if context.writer.files.local_path(""):
        with suppress(FileNotFoundError, msgspec.DecodeError):
            ahead = msgspec.json.decode(context.writer.files.read(_note_path(segment.round)), type=Ahead)
            if _holds(context, segment, ahead):
                return ahead
    return Ahead()
