"""Parse: map tasks over byte ranges of a round's WARC files, so that even one host's pages use every core."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.engines.context import Context, Done
from crawltune.engines.contract import MAPS, Job, Task
from crawltune.engines.params import Params, count_output, tables_of
from crawltune.model.failure import FailureKind
from crawltune.model.fetching import Attempt, Outcome
from crawltune.model.files import DataFile, ParsedFile, WarcFile
from crawltune.model.host import Host
from crawltune.model.parsed import ParsedPage
from crawltune.model.profile import Workload
from crawltune.parse.pipeline import Pipeline
from crawltune.policy.outages import settled
from crawltune.stages.parse.page_reader import PageReader
from crawltune.storage import parquet
from crawltune.storage.catalog.manifest import Segment, Stage, segment_folder
from crawltune.storage.records import to_records, to_table
from crawltune.storage.schemas import FETCHED, HOST
from crawltune.storage.tables.hosts import SMALL_COLUMNS
from crawltune.support import batches
from crawltune.urls.domains import Scope, scope_of
from crawltune.urls.homes import Homes, is_part
from crawltune.urls.outlinks import LinkResolver
from crawltune.urls.rules import UrlRules

GROUP_BYTES = 8 << 20  # of text and links, in one row group
MIN_SPLIT_BYTES = 64 << 10
_OF_SCOPE = ("host", "seed", "homes", "in_scope")


class _Range(WarcFile):
    """`bytes` of a WARC file, from `start` on."""

    start: int


class _Params(Params):
    visited: list[DataFile]  # the hosts, as the round's fetch left them
    is_again: bool


_Task = Task[_Params, ParsedFile]


def _visited(task: _Task) -> list[Host]:
    """Those that the round has brought into the scope, or that are in an outage."""
    matters = pc.field("in_scope") | pc.field("outage").is_valid()
    tables = (t for file in task.params.visited for t in parquet.read(task.files, file.path, HOST, SMALL_COLUMNS))
    return [host for table in tables for host in to_records(Host, table.filter(matters))]


def _scope(task: _Task, visited: list[Host]) -> tuple[Scope, Homes]:
    reach = task.params.setup.settings.scope.reach
    if reach == "anywhere":
        return None, frozenset()
    tables = (rows.filter(pc.field("in_scope")) for rows in tables_of(task).hosts.scan(_OF_SCOPE))
    hosts = {name: (is_named, homes) for rows in tables for name, is_named, homes, _ in batches.rows(rows)}
    hosts |= {host.host: (host.seed, host.homes) for host in visited if host.in_scope and host.host not in hosts}
    confined = {name: homes.split() for name, (is_named, homes) in hosts.items() if not is_named and is_part(homes)}
    whole = frozenset(name for name in hosts if name not in confined)
    return scope_of(reach, whole), frozenset(home for homes in confined.values() for home in homes)


@lru_cache(1)
def _resolver(rules: UrlRules, scope: Scope, homes: Homes, _run: float) -> LinkResolver:
    """A worker keeps what it has resolved from one round of a run to the next."""
    return LinkResolver(rules, scope, homes)


def _attempts(task: _Task, split: _Range, troubled: dict[str, Host]) -> Iterator[Attempt]:
    is_inside = (pc.field("warc_offset") >= split.start) & (pc.field("warc_offset") < split.start + split.bytes)
    for index in parquet.read(task.files, split.index, FETCHED):
        for attempt in to_records(Attempt, index.filter(is_inside)):
            host = troubled.get(attempt.host)
            if counted := settled(attempt, host) if host and host.outage_round == task.params.setup.round else attempt:
                yield counted


def _parsed(task: _Task, splits: list[_Range], pipeline: Pipeline) -> Iterator[pa.Table]:
    setup = task.params.setup
    visited = _visited(task)
    troubled = {host.host: host for host in visited if host.outage and host.outage_run == setup.run.number}
    resolver = _resolver(setup.rules, *_scope(task, visited), setup.run.started)
    reader = PageReader(
        setup.settings, resolver, pipeline, tables_of(task), troubled, task.warn, is_again=task.params.is_again
    )
    rows: list[ParsedPage] = []
    size = 0
    for split in sorted(splits, key=lambda each: (each.path, each.start)):
        with task.files.open(split.path) as file:
            for attempt in _attempts(task, split, troubled):
                rows.append(page := reader.read(attempt, split.path, file))
                if page.failure_kind == FailureKind.NOTICE:
                    task.counters[f"notices_{page.outcome}"] += 1
                is_same = page.same_content or page.outcome == Outcome.NOTMODIFIED
                task.counters["unchanged"] += bool(attempt.outcome == Outcome.SUCCESS and is_same)
                links = len(page.outlinks or ())
                size += 500 + len(page.text or "") + len(page.own_content or page.kept_content or "") + 100 * links
                task.counters["outlinks"] += links
                task.advance(1)
                if size >= GROUP_BYTES:
                    yield to_table(ParsedPage, rows)
                    rows = []
                    size = 0
    yield to_table(ParsedPage, rows)


def _parse(task: _Task, splits: list[_Range]) -> None:
    path = f"{segment_folder(task.params.setup.round)}/parsed/{task.attempt}.parquet"
    with closing(Pipeline(task.params.setup.settings, sandbox_all=task.is_retry)) as pipeline:
        file = count_output(task, tables_of(task).texts.write(path, _parsed(task, splits, pipeline)))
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


def parse_parts(
    context: Context, segment: Segment, parts: list[WarcFile], *, is_again: bool = False
) -> Done[ParsedFile]:
    """Parses the records that the parts' indexes list."""
    splits = list(_splits(parts, int(context.conf(PARSE.name)[MAPS])))
    # The input can be cut anywhere, so to the tuner it is as many pieces as it could be cut into.
    pieces = max(len(splits), sum(split.bytes for split in splits) // MIN_SPLIT_BYTES)
    workload = Workload(records=segment.urls, splits=pieces)
    params = _Params(context.setup(segment.round), [] if is_again else segment.hosts, is_again)
    done = context.submit(PARSE, params, splits, progress=True, **workload)
    return Done([file for file in done.outputs if file.rows], done.counters)


def parse(context: Context, segment: Segment) -> None:
    parsed = Done([], Counter()) if segment.is_check else parse_parts(context, segment, segment.fetched)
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
    context.writer.sweep(f"{segment.folder}/parsed", done.paths)
