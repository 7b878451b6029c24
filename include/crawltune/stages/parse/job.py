"""Parse: map tasks over byte ranges of a round's WARC files, so that even one host's pages use every core."""

from __future__ import annotations

import io
from collections import Counter
from collections.abc import Iterator, Mapping

import pyarrow.compute as pc

from crawltune.engines.context import Context, Done
from crawltune.engines.contract import MAPS, Job, JobResult, Task
from crawltune.engines.params import Params, tables_of
from crawltune.model.fetching import Attempt, Outcome
from crawltune.model.files import DataFile, ParsedFile, WarcFile
from crawltune.model.host import Host
from crawltune.model.profile import Workload
from crawltune.policy.outages import settled
from crawltune.stages.parse.ahead import Ahead, parsed_ahead
from crawltune.stages.parse.circumstances import circumstances
from crawltune.stages.parse.rows import Journalled, parsed_folder, write_rows
from crawltune.storage import parquet
from crawltune.storage.archive.warc import read_capture
from crawltune.storage.catalog.manifest import Segment, Stage
from crawltune.storage.records import to_records
from crawltune.storage.schemas import FETCHED

MIN_SPLIT_BYTES = 64 << 10
MIXED_RANGES = 8  # a task takes so many ranges from all over the round, unless it has as many hosts


class _Range(WarcFile):
    """`bytes` of a WARC file, from `start` on."""

    start: int


class _Params(Params):
    visited: list[DataFile]  # the hosts, as the round's fetch left them
    is_again: bool


_Task = Task[_Params, ParsedFile]


def _attempts(task: _Task, split: _Range, troubled: dict[str, Host]) -> Iterator[Attempt]:
    for index in parquet.read(task.files, split.index, FETCHED):
        offsets = index["warc_offset"]
        is_inside = pc.and_(pc.greater_equal(offsets, split.start), pc.less(offsets, split.start + split.bytes))
        for attempt in to_records(Attempt, index.filter(is_inside)):
            host = troubled.get(attempt.host)
            if counted := settled(attempt, host) if host and host.outage_round == task.params.setup.round else attempt:
                yield counted


def _journalled(task: _Task, splits: list[_Range], troubled: dict[str, Host]) -> Iterator[Journalled]:
    for split in sorted((each for each in splits if each.bytes), key=lambda each: (each.path, each.start)):
        with task.files.open(split.path) as file:
            for attempt in _attempts(task, split, troubled):
                capture = None
                if attempt.outcome == Outcome.SUCCESS:
                    file.seek(attempt.warc_offset or 0)
                    capture = read_capture(io.BytesIO(file.read(attempt.warc_length or 0)))
                yield attempt, split.path, capture


def _parse(task: _Task, splits: list[_Range]) -> None:
    found = circumstances(task.params.setup, tables_of(task), task.params.visited)
    if file := write_rows(task, _journalled(task, splits, found.troubled), found, is_again=task.params.is_again):
        task.outputs.append(file)


PARSE = Job("Parse", _parse)


def _splits(parts: list[WarcFile], count: int, done: Mapping[str, int]) -> Iterator[_Range]:
    """About `count` ranges, from where each part is `done`. A record belongs to the range in which it starts."""
    step = max(MIN_SPLIT_BYTES, (sum(part.bytes for part in parts) - sum(done.values())) // count + 1)
    for part in parts:
        for start in range(done.get(part.path, 0), part.bytes, step):
            yield _Range(part.path, part.index, min(step, part.bytes - start), start)


def _range_count(context: Context, segment: Segment) -> int:
    """A task with one long range meets few hosts, and resolves their links only once.

    But a packed byte of one site costs several times another's, and that evens out only over many hosts.
    """
    tasks = int(context.conf(PARSE.name)[MAPS])
    return tasks * (MIXED_RANGES if sum(file.rows for file in segment.hosts) < MIXED_RANGES * tasks else 1)


def parse_parts(
    context: Context, segment: Segment, parts: list[WarcFile], ahead: Ahead, *, is_again: bool
) -> Done[ParsedFile]:
    """Parses the records that the parts' indexes list. With `is_again`, they have been parsed before."""
    splits = list(_splits(parts, _range_count(context, segment), ahead.ends))
    size = sum(part.bytes for part in parts)
    # The input can be cut anywhere, so to the tuner it is as many pieces as it could be cut into.
    workload = Workload(records=segment.urls, bytes=size, splits=max(len(splits), size // MIN_SPLIT_BYTES))
    if ahead.done:
        workload["ahead"] = sum(ahead.ends.values()) / size
        splits = splits or [_Range(parts[0].path, parts[0].index, 0, 0)]  # every round has a profile of this job
    params = _Params(context.setup(segment.round), [] if is_again else segment.hosts, is_again)
    return context.submit(PARSE, params, splits, progress=True, **workload)


def _parse_round(context: Context, segment: Segment) -> Done[ParsedFile]:
    ahead = parsed_ahead(context, segment)
    rest = parse_parts(context, segment, segment.fetched, ahead, is_again=False)
    context.warn_of(early := JobResult(ahead.reports))
    return Done([*(each.file for each in ahead.done), *rest.outputs], early.counters + rest.counters)


def parse(context: Context, segment: Segment) -> None:
    parsed = Done([], Counter()) if segment.is_check else _parse_round(context, segment)
    notices = Counter({each.value: parsed.counters[f"notices_{each}"] for each in (Outcome.RETRY, Outcome.DEFERRED)})
    with context.writer.commit() as draft:
        done = draft.segment(segment.round)
        if done.stage == Stage.FETCHED:  # the fetch has counted them as pages
            done.outcomes = dict(Counter(done.outcomes) + notices - Counter({Outcome.SUCCESS.value: notices.total()}))
            done.resent = min(done.resent, done.outcomes.get(Outcome.SUCCESS, 0))
            done.unchanged = parsed.counters["unchanged"]
        done.stage = Stage.PARSED
        done.parsed = parsed.outputs
        draft.note_rules(context.rules.digest)
    context.writer.sweep(parsed_folder(segment.round), done.paths)
