"""Template: stores what each host's pages share, and adds what a recrawl finds new on nearly all of them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice
from zlib import crc32

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.deliver.responses import Responses
from crawltune.deliver.templates import IS_HTML_PAGE, Templates
from crawltune.engines.context import Context
from crawltune.engines.contract import Job, Task
from crawltune.engines.params import Params, count_output, tables_of
from crawltune.model.document import Response
from crawltune.model.fetching import Attempt, Outcome
from crawltune.model.files import TableFiles, WarcFile
from crawltune.model.page import LIVE, Template
from crawltune.parse.extract.main.extraction import template_lines
from crawltune.parse.extract.main.recurring import LEAST_SAMPLED, SAMPLED, key_of, recurring_lines, text_of
from crawltune.parse.reading import HTML_TYPES
from crawltune.storage import parquet
from crawltune.storage.catalog.manifest import Segment
from crawltune.storage.catalog.snapshot import Tables
from crawltune.storage.fs import Files
from crawltune.storage.records import to_records
from crawltune.storage.schemas import FETCHED
from crawltune.storage.tables.buckets import Bucket
from crawltune.support import batches

_IS_SENT = pc.field("outcome") == Outcome.SUCCESS.value
_IS_REVISIT = pc.field("copy_file").is_valid() & pc.field("sitemap").is_null() & ~pc.field("asset")
_IS_REVISIT &= _IS_SENT | (pc.field("outcome") == Outcome.NOTMODIFIED.value)
_COLUMNS = ("url", "host", "seed", "outcome", "sitemap", "asset", "warc_offset", "copy_file", "copy_offset")
_MOST_TRIED = 8 * SAMPLED  # of a host's answers, to find enough that are HTML


class _Params(Params):
    fetched: list[WarcFile]  # none: the hosts get their first templates


class _Hosts(Bucket):
    names: list[str]


_Task = Task[_Params, TableFiles]
_Visit = tuple[Attempt, str]  # with its WARC file


def _revisits(files: Files, parts: Sequence[WarcFile]) -> Iterator[tuple[pa.Table, str]]:
    for part in parts:
        yield from (
            (rows.filter(_IS_REVISIT), part.path) for rows in parquet.read(files, part.index, FETCHED, _COLUMNS)
        )


def _pairs(responses: Responses, visits: Sequence[_Visit]) -> Iterator[tuple[Response, Response]]:
    """The old and the new copy of those that are HTML pages."""
    for attempt, path in visits[:_MOST_TRIED]:
        old = responses.at(attempt.url, attempt.copy_file, attempt.copy_offset)
        if old and old.media_type in HTML_TYPES:
            is_sent = attempt.outcome == Outcome.SUCCESS
            yield old, (responses.at(attempt.url, path, attempt.warc_offset) if is_sent else None) or old


def _lines(responses: Responses, old: Response, new: Response) -> tuple[set[str], set[str]]:
    """Those of a page's two copies."""
    before = set(responses.of_html(template_lines, old) or ())
    return before, before if old.body == new.body else set(responses.of_html(template_lines, new) or ())


def _gained(sample: Sequence[tuple[set[str], set[str]]]) -> list[str]:
    """The lines that nearly all pages have, and several have just got. Seeds and lists often got them runs ago."""
    counts = Counter(line for before, now in sample for line in now - before)
    return [line for line in recurring_lines([list(now) for _, now in sample]) if counts[line] >= LEAST_SAMPLED]


def _speak_for_site(tables: Tables, responses: Responses, visits: Sequence[_Visit], lines: list[str]) -> bool:
    """A run may have asked for just the few pages that were given the same paragraph."""
    seeds = islice(_pairs(responses, [visit for visit in visits if visit[0].seed]), 1)
    if any(lines[0] in _lines(responses, *pair)[1] for pair in seeds):
        return True
    host = visits[0][0].host
    columns = ("host", "status", "content_type", "sitemap", "asset")
    rows = tables.pages.tried(columns, tables.pages.buckets_for([host]))
    return 2 * len(visits) >= sum(len(each.filter(IS_HTML_PAGE & (pc.field("host") == host))) for each in rows)


def _notices(task: _Task, tables: Tables, responses: Responses, hosts: list[str]) -> Iterator[Template]:
    by_host = defaultdict[str, list[_Visit]](list)
    for rows, path in _revisits(task.files, task.params.fetched):
        for attempt in to_records(Attempt, rows.filter(pc.field("host").isin(hosts))):
            by_host[attempt.host].append((attempt, path))
    setup = task.params.setup
    for host, visits in by_host.items():
        visits.sort(key=lambda visit: crc32(visit[0].url.encode()))
        pairs = list(islice(_pairs(responses, visits), SAMPLED))
        if sum(old.body != new.body for old, new in pairs) < LEAST_SAMPLED:
            continue
        sample = [_lines(responses, *pair) for pair in pairs]
        known = tables.templates.lines(host, setup.round)
        lines = [line for line in _gained(sample) if key_of(line) not in known]
        lost = recurring_lines([list(before - now) for before, now in sample])
        retired = [key for key in map(key_of, lost) if key in known]
        lines = lines if lines and _speak_for_site(tables, responses, visits, lines) else []
        if lines or retired:
            notice = text_of(lines[0])[:200] if lines else None
            yield Template(host, setup.round, list(map(key_of, lines)), setup.run.number, notice, retired)


def _learn(task: _Task, splits: list[_Hosts]) -> None:
    tables = tables_of(task)
    with closing(Responses(tables.texts, task.params.setup.settings, sandboxed=task.is_retry)) as responses:
        for split in splits:
            task.counters["input_records"] += split.rows
            if task.params.fetched:
                found = list(_notices(task, tables, responses, split.names))
            else:
                first, start = Templates(tables, responses), tables.templates.until + 1
                found = [Template(host, start, sorted(first.learned(host))) for host in first.unlearned(split.bucket)]
            if found:
                file = count_output(task, tables.templates.add(split.bucket, found, task.attempt))
                task.outputs.append(TableFiles(template=[file]))


TEMPLATE = Job("Template", _learn)


def store_templates(context: Context) -> None:
    """Before anything changes the pages from which readers have learned them."""
    manifest = context.writer.manifest
    last = manifest.last_round - bool(manifest.open_segment)
    until = manifest.tables.templates_until
    news = any(each.outcomes.get(Outcome.SUCCESS) for each in manifest.segments if until < each.round <= last)
    if not (news or until < manifest.last_listed_apart):
        return
    written = []
    if sum(manifest.statuses[status] for status in LIVE) >= LEAST_SAMPLED:
        splits = [_Hosts(each.bucket, each.rows, each.bytes, []) for each in context.writer.snapshot.pages.buckets]
        written = context.submit(TEMPLATE, _Params(context.setup(last), []), splits).outputs
    with context.writer.commit() as draft:
        draft.tables.replace(written)
        draft.tables.templates_until = last


def learn_notices(context: Context, segment: Segment) -> None:
    """Before the round is parsed, so that what is new on every page makes none of them look changed."""
    table = context.writer.snapshot.templates
    sent = Counter[str]()
    for rows, _ in _revisits(context.writer.files, segment.fetched):
        sent.update(batches.counts(rows.filter(_IS_SENT)["host"]))
    by_bucket = defaultdict[int, list[str]](list)
    for host in (host for host, count in sent.items() if count >= LEAST_SAMPLED and table.of(host)):
        by_bucket[min(table.buckets_for([host]))].append(host)
    splits = [_Hosts(bucket, len(hosts) * SAMPLED, 0, hosts) for bucket, hosts in by_bucket.items()]
    params = _Params(context.setup(segment.round), segment.fetched)
    if splits and (written := context.submit(TEMPLATE, params, splits).outputs):
        with context.writer.commit() as draft:
            draft.tables.replace(written)
