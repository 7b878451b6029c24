"""Parse: map tasks over byte ranges of a round's WARC files, so that even one host's pages use every core."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.engines.context import Context
from crawltune.engines.contract import MAPS, Job, Task
from crawltune.engines.params import Params, count_output, tables_of
from crawltune.model.fetching import Attempt
from crawltune.model.files import ParsedFile, WarcFile
from crawltune.model.parsed import ParsedPage
from crawltune.model.profile import Workload
from crawltune.parse.parsers import Parsers
from crawltune.stages.parse.page_reader import PageReader
from crawltune.storage import parquet
from crawltune.storage.manifest import Segment, Stage, segment_folder
from crawltune.storage.records import to_records, to_table
from crawltune.storage.schemas import FETCHED
from crawltune.urls.domains import Domains
from crawltune.urls.outlinks import LinkResolver
from crawltune.urls.rules import UrlRules

GROUP_BYTES = 8 << 20  # of text and links, in one row group
MIN_SPLIT_BYTES = 64 << 10

Scope = frozenset[str] | Domains | None


class _Range(WarcFile):
    """`bytes` of a WARC file, from `start` on."""

    start: int


_Task = Task[Params, ParsedFile]


def _scope(task: _Task) -> Scope:
    scope = task.params.setup.settings.scope
    if not scope.ignore_external:
        return None
    hosts = tables_of(task).hosts.marked("in_scope")
    return Domains.of(hosts) if scope.external_mode == "byDomain" else hosts


@lru_cache(1)
def _resolver(rules: UrlRules, scope: Scope) -> LinkResolver:
    """A worker keeps what it has resolved from one round to the next."""
    return LinkResolver(rules, scope)


def _attempts(task: _Task, split: _Range) -> Iterator[Attempt]:
    is_inside = (pc.field("warc_offset") >= split.start) & (pc.field("warc_offset") < split.start + split.bytes)
    for index in parquet.read(task.files, split.index, FETCHED):
        yield from to_records(Attempt, index.filter(is_inside))


def _parsed(task: _Task, splits: list[_Range], parsers: Parsers) -> Iterator[pa.Table]:
    setup = task.params.setup
    reader = PageReader(setup.settings, _resolver(setup.rules, _scope(task)), parsers)
    rows: list[ParsedPage] = []
    size = 0
    for split in sorted(splits, key=lambda each: (each.path, each.start)):
        with task.files.open(split.path) as file:
            for attempt in _attempts(task, split):
                rows.append(page := reader.read(attempt, split.path, file))
                links = len(page.outlinks or ())
                size += 500 + len(page.text or "") + 100 * links
                task.counters["outlinks"] += links
                task.advance(1)
                if size >= GROUP_BYTES:
                    yield to_table(ParsedPage, rows)
                    rows = []
                    size = 0
    yield to_table(ParsedPage, rows)


def _parse(task: _Task, splits: list[_Range]) -> None:
    path = f"{segment_folder(task.params.setup.round)}/parsed/{task.attempt}.parquet"
    with closing(Parsers(task.params.setup.settings, sandbox_all=task.is_retry)) as parsers:
        file = count_output(task, tables_of(task).texts.write(path, _parsed(task, splits, parsers)))
    file.outlinks = task.counters["outlinks"]
    task.counters["input_records"] += file.rows
    task.outputs.append(file)


PARSE = Job("Parse", _parse)


def _splits(parts: list[WarcFile], tasks: int) -> Iterator[_Range]:
    """A record belongs to the range in which it starts.

    Ranges are long, so that a task stays with few fetch lists' hosts, whose links it then resolves only once.
    """
    step = max(MIN_SPLIT_BYTES, sum(part.bytes for part in parts) // tasks + 1)
    for part in parts:
        for start in range(0, part.bytes, step):
            yield _Range(part.path, part.index, min(step, part.bytes - start), start)


def parse_parts(context: Context, segment: Segment, parts: list[WarcFile]) -> list[ParsedFile]:
    """Parses the records that the parts' indexes list."""
    splits = list(_splits(parts, int(context.conf(PARSE.name)[MAPS])))
    # The input can be cut anywhere, so to the tuner it is as many pieces as it could be cut into.
    pieces = max(len(splits), sum(split.bytes for split in splits) // MIN_SPLIT_BYTES)
    workload = Workload(records=segment.urls, splits=pieces)
    done = context.submit(PARSE, Params(context.setup(segment.round)), splits, progress=True, **workload)
    return [file for file in done.outputs if file.rows]


def parse(context: Context, segment: Segment) -> None:
    parsed = parse_parts(context, segment, segment.fetched)
    with context.writer.commit() as draft:
        done = draft.segment(segment.round)
        done.stage = Stage.PARSED
        done.parsed = parsed
        draft.note_rules(context.rules.digest)
    context.writer.sweep(f"{segment.folder}/parsed", done.paths)
