"""Parse: map tasks over byte ranges of a round's WARC files, so that even one host's pages use every core."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.engines.contract import MAPS, Job, Json, Task
from crawltune.jobs.context import Context, rules_of, settings_of
from crawltune.jobs.page_reader import PageReader
from crawltune.jobs.parsers import Parsers
from crawltune.store import parquet
from crawltune.store.hosts import marked_hosts
from crawltune.store.manifest import FileEntry, Segment, Stage, segment_folder
from crawltune.store.schemas import FETCHED, PARSED
from crawltune.urls.domains import Domains
from crawltune.urls.outlinks import LinkResolver
from crawltune.urls.rules import UrlRules

GROUP_BYTES = 8 << 20  # of text and links, in one row group
MIN_SPLIT_BYTES = 64 << 10

Scope = frozenset[str] | Domains | None


def _scope(task: Task) -> Scope:
    settings = settings_of(task)
    if not settings["db.ignore.external.links"]:
        return None
    hosts = marked_hosts(task.files, task.params["hosts"], "in_scope")
    return Domains.of(hosts) if settings["db.ignore.external.links.mode"] == "byDomain" else hosts


@lru_cache(1)
def _resolver(rules: UrlRules, scope: Scope) -> LinkResolver:
    """A worker keeps what it has resolved from one round to the next."""
    return LinkResolver(rules, scope)


def _parsed(task: Task, splits: list[Json], parsers: Parsers) -> Iterator[pa.Table]:
    reader, rows, size = PageReader(settings_of(task), _resolver(rules_of(task), _scope(task)), parsers), [], 0
    for split in sorted(splits, key=lambda each: (each["path"], each["start"])):
        with task.files.open(split["path"]) as file:
            for index in parquet.read(task.files, split["index"], FETCHED):
                offset = pc.field("warc_offset")
                for row in index.filter(
                    (offset >= split["start"]) & (offset < split["start"] + split["bytes"])
                ).to_pylist():
                    row["warc_file"] = split["path"]
                    rows.append(parsed := reader.read(row, file))
                    links = len(parsed.get("outlinks", ()))
                    size += 500 + len(parsed.get("text") or "") + 100 * links
                    task.counters["outlinks"] += links
                    task.advance(1)
                    if size >= GROUP_BYTES:
                        yield pa.Table.from_pylist(rows, PARSED)
                        rows, size = [], 0
    yield pa.Table.from_pylist(rows, PARSED)


def _parse(task: Task, splits: list[Json]) -> None:
    path = f"{segment_folder(task.params['round'])}/parsed/{task.attempt}.parquet"
    with closing(Parsers(settings_of(task), wary=task.is_retry)) as parsers:
        entry = parquet.write(task.files, path, PARSED, _parsed(task, splits, parsers))
    task.counters.update(input_records=entry["rows"], output_records=entry["rows"], output_bytes=entry["bytes"])
    task.outputs.append(entry | {"outlinks": task.counters["outlinks"]})


PARSE = Job("Parse", _parse)


def _splits(parts: list[FileEntry], tasks: int) -> Iterator[Json]:
    """A record belongs to the range in which it starts.

    Ranges are long, so that a task stays with few fetch lists' hosts, whose links it then resolves only once.
    """
    step = max(MIN_SPLIT_BYTES, sum(part["bytes"] for part in parts) // tasks + 1)
    for part in parts:
        for start in range(0, part["bytes"], step):
            yield {**part, "start": start, "bytes": min(step, part["bytes"] - start)}


def parse_parts(context: Context, segment: Segment, parts: list[FileEntry]) -> list[FileEntry]:
    """Parses the records that the parts' indexes list."""
    splits = list(_splits(parts, context.conf(PARSE.name)[MAPS]))
    params = {"hosts": context.writer.manifest.paths("host")}
    # The input can be cut anywhere, so to the tuner it is as many pieces as it could be cut into.
    pieces = max(len(splits), sum(split["bytes"] for split in splits) // MIN_SPLIT_BYTES)
    workload: Json = {"records": segment.urls, "splits": pieces}
    outputs = context.submit(PARSE, segment.round, splits, params, progress=True, **workload).outputs
    return [entry for entry in outputs if entry["rows"]]


def parse(context: Context, segment: Segment) -> None:
    parsed = parse_parts(context, segment, segment.fetched)
    with context.writer.commit() as draft:
        done = draft.segment(segment.round)
        done.stage, done.parsed = Stage.PARSED, parsed
        draft.note_rules(context.rules.digest)
    context.writer.sweep(f"{segment.folder}/parsed", [entry["path"] for entry in parsed])
